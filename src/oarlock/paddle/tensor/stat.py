"""Statistics."""

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend import layers
from oarlock.frontend.layers.common import apply
from oarlock.ir.aliases import FloatOrFloats
from oarlock.ir.dialect import dialect
from oarlock.ir.types import COMPLEX, INEXACT, VarType
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import (
    Axes,
    Name,
    as_list,
    axis_of,
    cast_if_needed,
    checked,
    rank_of,
    reduction,
    scalar_shape,
    size_along,
    tensor_of,
)
from oarlock.paddle.tensor import _reductions
from oarlock.paddle.tensor._elementwise import clip, lerp
from oarlock.paddle.tensor._indexed import take_along_axis
from oarlock.paddle.tensor._products import transpose
from oarlock.paddle.tensor._rearranging import flatten
from oarlock.paddle.tensor._table import ceil, floor, isnan, maximum
from oarlock.paddle.tensor.creation import zeros_like
from oarlock.paddle.tensor.search import index_select, sort, where

__all__ = ["mean", "median", "nanmedian", "nanquantile", "numel", "quantile", "std", "var"]

_mean = reduction("mean")


def mean(x: Variable, axis: Axes = None, keepdim: bool = False, name: Name = None) -> Variable:
    """The mean along some axes, by default all. That of integers, which only 2.6 takes, is rounded towards zero."""
    if checked(x, "mean").dtype not in INEXACT and (x.dtype == VarType.BOOL or not dialect().has_zero_dim):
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
    if axis is None or not rank_of(x):
        out = median(layers.reshape(x, [-1]), 0)
        return layers.reshape(out, [1] * rank_of(x)) if keepdim else out
    axis = axis_of(x, axis)
    x, size = cast_if_needed(x, None if x.dtype == VarType.FP64 else "float32"), size_along(x, axis)
    middle = layers.reshape(layers.stack([tensor_of(each, "int64") for each in ((size - 1) // 2, size // 2)]), [2])
    nans = _reductions.sum(where(isnan(x), x, zeros_like(x)), axis, keepdim=keepdim)
    return mean(index_select(sort(x, axis), middle, axis), axis, keepdim) + nans


def nanmedian(x: Variable, axis: Axes = None, keepdim: bool | None = None, name: Name = None) -> Variable:
    """The median of the values that are not NaN. By default the axes are kept in 2.4, and dropped from 2.5 on."""
    attrs = {"axis": as_list(axis), "keepdim": not dialect().has_zero_dim if keepdim is None else keepdim}
    return apply("nanmedian", {"X": x}, attrs, name)[0]


def quantile(x: Variable, q: FloatOrFloats, axis: Axes = None, keepdim: bool = False) -> Variable:
    """Interpolates linearly between the sorted values, and gives NaN if any is. Several q add a first axis."""
    return _quantiles(x, q, axis, keepdim, skips_nan=False)


def nanquantile(x: Variable, q: FloatOrFloats, axis: Axes = None, keepdim: bool = False) -> Variable:
    return _quantiles(x, q, axis, keepdim, skips_nan=True)


def _quantiles(x: Variable, q: FloatOrFloats, axis: Axes, keepdim: bool, skips_nan: bool) -> Variable:
    fractions = np.ravel(q).tolist()
    if not fractions or not all(0 <= each <= 1 for each in fractions):
        raise ArgumentError(f"q must be one or more numbers from 0 to 1, but got {q}")
    axes = sorted({axis_of(x, each) for each in as_list(axis)}) or list(range(rank_of(x)))
    kept = [at for at in range(rank_of(x)) if at not in axes]
    rows = sort(flatten(transpose(x, kept + axes), len(kept))).astype("float64")  # NaN sorts last
    last = tensor_of(size_along(rows, -1), "float64") - 1
    nans = _reductions.sum(isnan(rows), -1, "float64", keepdim=True)
    shape = [size_along(x, at) if at in kept else 1 for at in range(rank_of(x)) if keepdim or at in kept]
    found = []
    for fraction in fractions:
        place = clip(last - nans, 0) * fraction if skips_nan else where(nans > 0, last, last * fraction)
        low, high = (take_along_axis(rows, each(place).astype("int64"), -1) for each in (floor, ceil))
        between = where(low == high, low, lerp(low, high, place - floor(place)))
        found.append(between)
    several = [len(found)] if len(found) > 1 else []
    return layers.reshape(layers.stack(found), [*several, *shape] or scalar_shape())
