"""Tensor arrays. `paddle.tensor` offers these, and `paddle` does not."""

from collections.abc import Sequence
from typing import Any

from oarlock.errors import ArgumentTypeError
from oarlock.frontend.layers import arrays
from oarlock.frontend.layers.arrays import array_length, array_read, array_write
from oarlock.frontend.layers.tensors import fill_constant
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.variable import Variable

__all__ = ["array_length", "array_read", "array_write", "create_array"]


def create_array(dtype: DTypeLike, initialized_list: Sequence[Variable] | None = None) -> Any:
    if not isinstance(initialized_list, (list, tuple, type(None))):
        raise ArgumentTypeError(f"initialized_list must be a list, but got {type(initialized_list).__name__}")
    array = arrays.create_array(dtype)
    for position, x in enumerate(initialized_list or ()):
        array_write(x, fill_constant([1], "int64", position), array)
    return array
