"""`paddle.inference`: 2.x's spelling of the predictor."""

import enum
from typing import Any, NoReturn

import numpy as np

from oarlock import settings
from oarlock.errors import UnsupportedError
from oarlock.frontend.inference.tensors import PaddleDType as DataType
from oarlock.paddle.inference._config import Config, PrecisionType
from oarlock.paddle.inference._predictor import Predictor, PredictorPool, Tensor, create_predictor


class PlaceType(enum.Enum):
    UNK = -1
    CPU = 0
    GPU = 1
    XPU = 2
    NPU = 3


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
