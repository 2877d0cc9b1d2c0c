"""Tensors made from values."""

from typing import Any

import numpy as np

from oarlock.ir.dispatch import current_builder
from oarlock.ir.types import dtype_name
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid import layers
from oarlock.paddle.framework import get_default_dtype

__all__ = ["to_tensor"]


def to_tensor(data: Any, dtype: Any = None, place: Any = None, stop_gradient: bool = True) -> Variable:
    array = np.atleast_1d(np.array(data))
    if dtype is not None or (array.dtype.kind == "f" and not isinstance(data, (np.ndarray, Variable))):
        array = array.astype(get_default_dtype() if dtype is None else dtype_name(dtype))
    builder: Any = current_builder()
    made = builder.tensor(array) if builder.is_eager else layers.assign(array)
    made.stop_gradient = stop_gradient
    return made
