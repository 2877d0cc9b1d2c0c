"""The options that 2.x added to a predictor's config."""

from collections.abc import Iterable
from typing import NoReturn

from oarlock.errors import RunError, UnsupportedError
from oarlock.frontend.inference.config import AnalysisConfig, no_effect

PrecisionType = AnalysisConfig.Precision


class Config(AnalysisConfig):
    """Takes the `.pdmodel` and `.pdiparams` files, or a model's folder, or another config to copy.

    Differs: TensorRT, Lite and ONNX Runtime are never used, and asking for their lower precisions or int8 raises.
    """

    Bfloat16 = PrecisionType.Bfloat16
    _bfloat16 = _quiet = False

    def enable_mkldnn_bfloat16(self) -> None:
        """Makes matrix products and convolutions run in bfloat16."""
        self._bfloat16 = True

    def enable_mkldnn_int8(self, mkldnn_int8_enabled_op_types: Iterable[str] = ()) -> NoReturn:
        raise UnsupportedError("oarlock has no MKL-DNN quantizer")

    def enable_xpu(self, *args: object, **kwargs: object) -> NoReturn:
        raise RunError("enable_xpu needs an XPU, and oarlock is not compiled with XPU support")

    def enable_ipu(self, *args: object, **kwargs: object) -> NoReturn:
        raise RunError("enable_ipu needs an IPU, and oarlock is not compiled with IPU support")

    def disable_glog_info(self) -> None:
        self._quiet = True

    def glog_info_disabled(self) -> bool:
        return self._quiet

    def summary(self) -> str:
        paths = {"model_dir": self.model_dir(), "model_file": self.prog_file(), "params_file": self.params_file()}
        options = {name: path for name, path in paths.items() if path} | {
            "cpu_math_thread": self.cpu_math_library_num_threads(),
            "use_gpu": self.use_gpu(),
            "ir_optim": self.ir_optim(),
            "bfloat16": self._bfloat16,
        }
        return "".join(f"{name:<16} {value}\n" for name, value in options.items())

    enable_lite_engine = AnalysisConfig.enable_tensorrt_engine
    # As in a Paddle built without them, the model runs as if these had not been asked for.
    enable_npu = enable_onnxruntime = disable_onnxruntime = enable_ort_optimization = no_effect
    set_trt_dynamic_shape_info = enable_tuned_tensorrt_dynamic_shape = exp_disable_tensorrt_ops = no_effect
    use_xpu = use_npu = lite_engine_enabled = onnxruntime_enabled = AnalysisConfig.tensorrt_engine_enabled
    mkldnn_int8_enabled = tensorrt_dynamic_shape_enabled = AnalysisConfig.tensorrt_engine_enabled
