"""Where a predictor's model is, and how to run it."""

import copy
import enum
from collections.abc import Callable, Iterable

from oarlock.errors import UnsupportedError
from oarlock.ir.aliases import PathLike


class NativeConfig:
    """A predictor's basic options. Set either `model_dir`, or `prog_file` and `param_file`."""

    def __init__(self) -> None:
        self.model_dir: PathLike = ""
        self.prog_file: PathLike = ""
        self.param_file: PathLike = ""
        self.use_gpu = False
        self.device = 0
        self.fraction_of_gpu_memory = -1.0
        self.specify_input_name = False
        self.threads: int | None = None

    def set_cpu_math_library_num_threads(self, count: int) -> None:
        self.threads = count

    def cpu_math_library_num_threads(self) -> int:
        return self.threads or 1


def no_effect(self: object, *args: object, **kwargs: object) -> None:
    """Does nothing: in Paddle this option chose kernels, passes or logging, and changed no result."""


class PassBuilder:
    """A list of the names of Paddle's passes.

    Differs: it starts empty and changes nothing, since oarlock has passes of its own.
    """

    def __init__(self, passes: Iterable[str] = ()) -> None:
        self.set_passes(passes)

    def set_passes(self, passes: Iterable[str]) -> None:
        self._names = list(passes)

    def all_passes(self) -> list[str]:
        return list(self._names)

    def append_pass(self, name: str) -> None:
        self._names.append(name)

    def insert_pass(self, index: int, name: str) -> None:
        self._names.insert(index, name)

    def delete_pass(self, name: str) -> None:
        self.set_passes(each for each in self._names if each != name)

    def debug_string(self) -> str:
        return "".join(f"{name}\n" for name in self._names)

    analysis_passes, append_analysis_pass, turn_on_debug = all_passes, append_pass, no_effect


class AnalysisConfig:
    """Takes a model's folder, or its program file and combined weights file, or another config to copy.

    Raises: For `enable_quantizer`, and for TensorRT in int8 or half precision.
    """

    class Precision(enum.Enum):
        Float32 = 0
        Int8 = 1
        Half = 2
        Bfloat16 = 3

    Float32, Int8, Half = Precision.Float32, Precision.Int8, Precision.Half

    def __init__(self, model: "PathLike | AnalysisConfig | None" = None, params_file: PathLike | None = None) -> None:
        self._native = NativeConfig()
        self._buffers: tuple[bytes, bytes] | None = None
        self._optimize, self._mkldnn, self._feed_fetch_ops, self._pool_size = True, False, True, 0
        self._passes = PassBuilder()
        if isinstance(model, AnalysisConfig):
            vars(self).update(copy.deepcopy(vars(model)))
        elif model is not None:
            self.set_model(model, params_file)

    def set_model(self, model: PathLike, params_file: PathLike | None = None) -> None:
        paths = (model, "", "") if params_file is None else ("", model, params_file)
        self._native.model_dir, self._native.prog_file, self._native.param_file = paths
        self._buffers = None

    def set_prog_file(self, path: PathLike) -> None:
        self._native.prog_file = path

    def set_params_file(self, path: PathLike) -> None:
        self._native.param_file = path

    def set_model_buffer(self, program: bytes, program_size: int, params: bytes, params_size: int) -> None:
        self._buffers = bytes(program[:program_size]), bytes(params[:params_size])

    def model_dir(self) -> PathLike:
        return self._native.model_dir

    def prog_file(self) -> PathLike:
        return self._native.prog_file

    def params_file(self) -> PathLike:
        return self._native.param_file

    def model_from_memory(self) -> bool:
        return self._buffers is not None

    def enable_use_gpu(self, memory_pool_init_size_mb: int, device_id: int = 0) -> None:
        self._native.use_gpu, self._native.device, self._pool_size = True, device_id, memory_pool_init_size_mb

    def disable_gpu(self) -> None:
        self._native.use_gpu = False

    def use_gpu(self) -> bool:
        return self._native.use_gpu

    def gpu_device_id(self) -> int:
        return self._native.device

    def memory_pool_init_size_mb(self) -> int:
        return self._pool_size

    def switch_ir_optim(self, x: bool = True) -> None:
        """Turns the optimization passes on or off. With them off, each operator runs as written."""
        self._optimize = x

    def ir_optim(self) -> bool:
        return self._optimize

    def switch_specify_input_names(self, x: bool = True) -> None:
        """Makes `run` match its inputs by name instead of by position."""
        self._native.specify_input_name = x

    def specify_input_name(self) -> bool:
        return self._native.specify_input_name

    def switch_use_feed_fetch_ops(self, x: bool = True) -> None:
        self._feed_fetch_ops = x

    def use_feed_fetch_ops_enabled(self) -> bool:
        return self._feed_fetch_ops

    def enable_mkldnn(self) -> None:
        self._mkldnn = True

    def mkldnn_enabled(self) -> bool:
        return self._mkldnn

    def set_cpu_math_library_num_threads(self, count: int) -> None:
        """Sets the predictor's number of threads. By default it uses as many as the rest of the process."""
        self._native.threads = count

    def cpu_math_library_num_threads(self) -> int:
        return self._native.cpu_math_library_num_threads()

    def enable_tensorrt_engine(self, *args: object, **kwargs: object) -> None:
        """Accepts single precision, and runs the model without TensorRT, which would change no result."""
        if any(isinstance(each, self.Precision) and each != self.Float32 for each in (*args, *kwargs.values())):
            raise UnsupportedError("oarlock has no TensorRT engine, so it cannot run in its lower precisions")

    def tensorrt_engine_enabled(self) -> bool:
        return False

    def enable_quantizer(self) -> None:
        raise UnsupportedError("oarlock has no MKL-DNN quantizer")

    def fraction_of_gpu_memory_for_pool(self) -> float:
        """Returns 0: PyTorch takes GPU memory as it is needed."""
        return 0.0

    def pass_builder(self) -> PassBuilder:
        return self._passes

    def to_native_config(self) -> NativeConfig:
        return copy.copy(self._native)

    disable_glog_info: Callable[..., None] = no_effect
    delete_pass = enable_memory_optim = enable_profile = no_effect
    set_mkldnn_cache_capacity = set_mkldnn_op = set_optim_cache_dir = switch_ir_debug = no_effect
