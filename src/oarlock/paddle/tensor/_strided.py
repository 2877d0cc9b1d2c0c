"""Other ways to read a tensor's memory: by strides, in windows, or as another dtype."""

from collections.abc import Sequence

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.frontend import layers
from oarlock.frontend.layers.common import apply
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.types import VarType, as_dtype, dtype_name
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import Name, axis_of, size_along, sizes_of, tensor_of
from oarlock.paddle._windows import windowed
from oarlock.paddle.tensor._indexed import take
from oarlock.paddle.tensor._rearranging import moveaxis
from oarlock.paddle.tensor.creation import arange

__all__ = ["as_strided", "unfold", "view", "view_as"]


def as_strided(
    x: Variable, shape: Sequence[int], stride: Sequence[int], offset: int = 0, name: Name = None
) -> Variable:
    """Reads the flattened tensor in steps of `stride` elements, from `offset` bytes in."""
    width = 2 if x.dtype == VarType.BF16 else np.dtype(dtype_name(x.dtype)).itemsize
    if offset % width or len(shape) != len(stride):
        raise ArgumentError(f"as_strided needs a stride for each size, and an offset that is a multiple of {width}")
    places = tensor_of(offset // width, "int64")
    for axis, (size, step) in enumerate(zip(shape, stride)):
        places = places + layers.reshape(arange(size) * step, [-1, *[1] * (len(shape) - 1 - axis)])
    return windowed(x, lambda base: take(base, places, name=name))


def unfold(x: Variable, axis: int, size: int, step: int, name: Name = None) -> Variable:
    """Slides a window along an axis. A new last axis runs through each window."""
    axis = axis_of(x, axis)
    if step < 1 or size < 1 or 0 <= x.spec.shape[axis] < size:
        raise ArgumentError(f"windows of {size}, {step} apart, do not fit axis {axis} of '{x.name}', which is {x.spec}")
    places = layers.unsqueeze(arange(0, size_along(x, axis) - size + 1, step), [1]) + arange(size)
    return windowed(x, lambda base: moveaxis(base[(*[slice(None)] * axis, places)], axis + 1, -1, name))


def view(x: Variable, shape_or_dtype: list[int] | tuple[int, ...] | DTypeLike, name: Name = None) -> Variable:
    """Reshapes, or reads the bytes of the last axis as another dtype.

    Differs: in another dtype the result is a copy.
    """
    if isinstance(shape_or_dtype, (list, tuple)):
        return layers.reshape(x, shape_or_dtype, name=name)
    return apply("view_dtype", {"input": x}, {"dtype": as_dtype(shape_or_dtype)}, name)


def view_as(x: Variable, other: Variable, name: Name = None) -> Variable:
    return layers.reshape(x, sizes_of(other), name=name)
