"""Sums and products along one axis, several, or by default all."""

from oarlock.errors import UnsupportedError
from oarlock.frontend import layers
from oarlock.frontend.layers.common import apply
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.types import VarType, as_dtype
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import Axes, Name, as_list, cast_if_needed, checked, reduction_attrs
from oarlock.paddle.tensor._table import isnan
from oarlock.paddle.tensor.creation import zeros_like
from oarlock.paddle.tensor.search import where

__all__ = ["count_nonzero", "cumprod", "cumsum", "diff", "logsumexp", "nanmean", "nansum", "prod", "sum"]


def sum(
    x: Variable, axis: Axes = None, dtype: DTypeLike | None = None, keepdim: bool = False, name: Name = None
) -> Variable:
    """Adds up the elements along some axes, by default all. Booleans and int32 are added as int64."""
    if dtype is None and checked(x, "sum").dtype in (VarType.BOOL, VarType.INT32):
        dtype = VarType.INT64
    types = {} if dtype is None else {"in_dtype": x.dtype, "out_dtype": as_dtype(dtype)}
    return apply("reduce_sum", {"X": x}, reduction_attrs(axis, keepdim) | types, name, layer="sum")


def prod(
    x: Variable, axis: Axes = None, keepdim: bool = False, dtype: DTypeLike | None = None, name: Name = None
) -> Variable:
    return apply("reduce_prod", {"X": cast_if_needed(x, dtype)}, reduction_attrs(axis, keepdim), name)


def nansum(
    x: Variable, axis: Axes = None, dtype: DTypeLike | None = None, keepdim: bool = False, name: Name = None
) -> Variable:
    return sum(where(isnan(x), zeros_like(x), x), axis, dtype, keepdim, name)


def nanmean(x: Variable, axis: Axes = None, keepdim: bool = False, name: Name = None) -> Variable:
    return nansum(x, axis, keepdim=keepdim) / sum(layers.logical_not(isnan(x)), axis, keepdim=keepdim)


def count_nonzero(x: Variable, axis: Axes = None, keepdim: bool = False, name: Name = None) -> Variable:
    return sum(layers.cast(x, "bool"), axis, keepdim=keepdim, name=name)


def logsumexp(x: Variable, axis: Axes = None, keepdim: bool = False, name: Name = None) -> Variable:
    axes = as_list(axis)
    return apply("logsumexp", {"X": x}, {"axis": axes or [0], "keepdim": keepdim, "reduce_all": not axes}, name)


def cumsum(x: Variable, axis: int | None = None, dtype: DTypeLike | None = None, name: Name = None) -> Variable:
    return apply("cumsum", {"X": cast_if_needed(x, dtype)}, {"axis": axis, "flatten": axis is None}, name)


def cumprod(x: Variable, dim: int | None = None, dtype: DTypeLike | None = None, name: Name = None) -> Variable:
    if dim is None:
        raise UnsupportedError("cumprod needs dim, as in Paddle")
    return apply("cumprod", {"X": cast_if_needed(x, dtype)}, {"dim": dim}, name)


def diff(
    x: Variable,
    n: int = 1,
    axis: int = -1,
    prepend: Variable | None = None,
    append: Variable | None = None,
    name: Name = None,
) -> Variable:
    if n != 1:
        raise UnsupportedError("diff supports only n=1, as in Paddle")
    x = layers.concat([each for each in (prepend, x, append) if each is not None], axis)
    axes = [axis % len(x.spec.shape)]
    later, earlier = layers.slice(x, axes, [1], [2**31]), layers.slice(x, axes, [0], [-1])
    return layers.logical_xor(later, earlier) if x.dtype == VarType.BOOL else later - earlier
