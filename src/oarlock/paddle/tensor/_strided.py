"""Other ways to read a tensor's memory: by strides, in windows, or as another dtype."""

from collections.abc import Sequence

from oarlock.frontend import layers
from oarlock.frontend.layers.common import apply
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.types import as_dtype
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import Name, axis_of, sizes_of
from oarlock.paddle._windows import windowed

__all__ = ["as_strided", "unfold", "view", "view_as"]


def as_strided(
    x: Variable, shape: Sequence[int], stride: Sequence[int], offset: int = 0, name: Name = None
) -> Variable:
    """Reads the flattened tensor in steps of `stride` elements, from `offset` bytes in.

    Differs: the result is a copy, and so is that of a `view` as another dtype.
    """
    return apply("as_strided", {"input": x}, {"dims": shape, "stride": stride, "offset": offset}, name)


def unfold(x: Variable, axis: int, size: int, step: int, name: Name = None) -> Variable:
    """Slides a window along an axis. A new last axis runs through each window."""
    attrs = {"axis": axis_of(x, axis), "size": size, "step": step}
    return windowed(x, lambda base: apply("tensor_unfold", {"input": base}, attrs, name))


def view(x: Variable, shape_or_dtype: Sequence[int] | DTypeLike, name: Name = None) -> Variable:
    """Reshapes, or reads the bytes of the last axis as another dtype."""
    if isinstance(shape_or_dtype, (list, tuple)):
        return layers.reshape(x, shape_or_dtype, name=name)
    return apply("view_dtype", {"input": x}, {"dtype": as_dtype(shape_or_dtype)}, name)


def view_as(x: Variable, other: Variable, name: Name = None) -> Variable:
    return layers.reshape(x, sizes_of(other), name=name)
