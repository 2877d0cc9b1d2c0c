"""Statistics."""

from oarlock.errors import ArgumentTypeError
from oarlock.frontend import layers
from oarlock.frontend.layers.common import apply
from oarlock.ir.types import COMPLEX, INEXACT, VarType
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import (
    Axes,
    Name,
    axis_of,
    cast_if_needed,
    checked,
    rank_of,
    reduction,
    size_along,
    tensor_of,
)
from oarlock.paddle.tensor import _reductions
from oarlock.paddle.tensor._table import isnan, maximum
from oarlock.paddle.tensor.creation import zeros_like
from oarlock.paddle.tensor.search import index_select, sort, where

__all__ = ["mean", "median", "numel", "std", "var"]

_mean = reduction("mean")


def mean(x: Variable, axis: Axes = None, keepdim: bool = False, name: Name = None) -> Variable:
    if checked(x, "mean").dtype not in INEXACT:
        raise ArgumentTypeError(f"mean takes floating-point numbers, but got {x.spec}", "Use astype('float32') first.")
    return _mean(x, axis, keepdim, name)


def numel(x: Variable, name: Name = None) -> Variable:
    return apply("size", {"Input": x}, name=name, layer="numel")


def var(x: Variable, axis: Axes = None, unbiased: bool = True, keepdim: bool = False, name: Name = None) -> Variable:
    gaps = x - mean(x, axis, keepdim=True)
    squares = _reductions.sum(layers.square(layers.abs(gaps) if x.dtype in COMPLEX else gaps), axis, keepdim=keepdim)
    count = numel(x) // numel(squares)
    return squares / (maximum(count - 1, tensor_of(1, "int64")) if unbiased else count)


def std(x: Variable, axis: Axes = None, unbiased: bool = True, keepdim: bool = False, name: Name = None) -> Variable:
    return layers.sqrt(var(x, axis, unbiased, keepdim), name=name)


def median(x: Variable, axis: int | None = None, keepdim: bool = False, name: Name = None) -> Variable:
    """Returns the median, or NaN if any value is NaN. For an even count it is the mean of the middle two values."""
    if axis is None:
        out = median(layers.reshape(x, [-1]), 0)
        return layers.reshape(out, [1] * rank_of(x)) if keepdim else out
    axis = axis_of(x, axis)
    x, size = cast_if_needed(x, None if x.dtype == VarType.FP64 else "float32"), size_along(x, axis)
    middle = layers.concat([tensor_of(each, "int64") for each in ((size - 1) // 2, size // 2)])
    nans = _reductions.sum(where(isnan(x), x, zeros_like(x)), axis, keepdim=keepdim)
    return mean(index_select(sort(x, axis), middle, axis), axis, keepdim) + nans
