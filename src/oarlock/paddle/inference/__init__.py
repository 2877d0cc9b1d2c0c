"""`paddle.inference`: 2.x's spelling of the predictor."""

import enum
import re
from typing import NoReturn

import numpy as np

from oarlock import settings
from oarlock.errors import UnsupportedError
from oarlock.frontend.inference.tensors import PaddleDType as DataType
from oarlock.paddle.inference._config import Config, PrecisionType, XpuConfig
from oarlock.paddle.inference._predictor import Predictor, PredictorPool, Tensor, create_predictor


class PlaceType(enum.Enum):
    UNK = -1
    CPU = 0
    GPU = 1
    XPU = 2
    NPU = 3
    CUSTOM = 5


_KERNELS = {
    "elementwise_div": "divide", "elementwise_floordiv": "floor_divide", "elementwise_max": "maximum",
    "elementwise_min": "minimum", "elementwise_mod": "remainder", "elementwise_mul": "multiply",
    "elementwise_pow": "elementwise_pow", "elementwise_sub": "subtract", "fill_any_like": "full_like",
    "fill_constant": "full", "fill_constant_batch_size_like": "full_batch_size_like",
    "flatten_contiguous_range": "flatten", "grid_sampler": "grid_sample", "lookup_table_v2": "embedding",
    "mean": "mean_all", "mul": "matmul_with_flatten", "range": "arange", "reshape2": "reshape",
    "softmax_with_cross_entropy": "cross_entropy_with_softmax", "softshrink": "soft_shrink", "squeeze2": "squeeze",
    "sum": "add_n", "transpose2": "transpose", "unsqueeze2": "unsqueeze",
}  # fmt: skip


def _get_phi_kernel_name(fluid_op_name: str) -> str:
    """Returns the name that Paddle's C++ library has for the kernel of an operator."""
    return _KERNELS.get(fluid_op_name) or re.sub(r"^(elementwise|reduce)_|_v[12]$", "", fluid_op_name)


def get_version() -> str:
    return f"version: {settings.current().release.version}\ncommit: none\nbranch: oarlock\n"


def get_num_bytes_of_data_type(dtype: DataType) -> int:
    return np.dtype(dtype.name.lower()).itemsize


def get_trt_compile_version() -> tuple[int, int, int]:
    """Returns zeros, as a Paddle built without TensorRT does."""
    return 0, 0, 0


get_trt_runtime_version = get_trt_compile_version


def convert_to_mixed_precision(*args: object, **kwargs: object) -> NoReturn:
    """Raises: Always. Models stay float32 on disk, and `oarlock.autocast` lowers their precision as they run."""
    raise UnsupportedError("oarlock writes no 16-bit models", "Run the predictor inside `with oarlock.autocast():`.")
