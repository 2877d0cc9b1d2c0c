"""Sums and products along one axis, several, or by default all."""

from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.frontend import layers
from oarlock.frontend.layers.common import apply
from oarlock.ir.aliases import DTypeLike, NumberOrTensor
from oarlock.ir.types import VarType, as_dtype
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import (
    Axes,
    Name,
    as_list,
    axis_of,
    cast_if_needed,
    checked,
    in_place,
    rank_of,
    reduction_attrs,
)
from oarlock.paddle.tensor._table import isnan
from oarlock.paddle.tensor.creation import zeros_like
from oarlock.paddle.tensor.search import Pair, where

__all__ = [
    "count_nonzero", "cummax", "cummin", "cumprod", "cumprod_", "cumsum", "cumsum_", "cumulative_trapezoid", "diff",
    "logcumsumexp", "logsumexp", "nanmean", "nansum", "prod", "renorm", "renorm_", "sum", "trapezoid",
]  # fmt: skip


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
    """Differences of neighbours along an axis, taken `n` times.

    Differs: it follows NumPy. Paddle 2.4 ignores `n`, and 2.6 adds `prepend` and `append` again each time.
    """
    if n < 1:
        raise ArgumentError(f"diff needs n of at least 1, but got {n}")
    x = layers.concat([each for each in (prepend, x, append) if each is not None], axis)
    for _ in range(n):
        earlier, later = _neighbours(x, axis)
        x = layers.logical_xor(later, earlier) if x.dtype == VarType.BOOL else later - earlier
    return x


def _neighbours(x: Variable, axis: int) -> tuple[Variable, Variable]:
    """x without its last slice, and without its first."""
    axes = [axis_of(x, axis)]
    return layers.slice(x, axes, [0], [-1]), layers.slice(x, axes, [1], [2**31])


def trapezoid(
    y: Variable, x: Variable | None = None, dx: NumberOrTensor | None = None, axis: int = -1, name: Name = None
) -> Variable:
    """Integrates samples that lie at the points `x`, or else `dx` apart."""
    return sum(_trapezoids(y, x, dx, axis), axis, name=name)


def cumulative_trapezoid(
    y: Variable, x: Variable | None = None, dx: NumberOrTensor | None = None, axis: int = -1, name: Name = None
) -> Variable:
    return cumsum(_trapezoids(y, x, dx, axis), axis, name=name)


def _trapezoids(y: Variable, x: Variable | None, dx: NumberOrTensor | None, axis: int) -> Variable:
    if x is not None and dx is not None:
        raise ArgumentError("give the points x or their distance dx, but not both")
    if x is not None and rank_of(x) == 1:
        dx = layers.reshape(diff(x), [-1, *[1] * (rank_of(y) - 1 - axis_of(y, axis))])
    elif x is not None:
        dx = diff(x, axis=axis)
    earlier, later = _neighbours(y, axis)
    return (earlier + later) * (1.0 if dx is None else dx) / 2


def logcumsumexp(x: Variable, axis: int | None = None, dtype: DTypeLike | None = None, name: Name = None) -> Variable:
    return apply("logcumsumexp", {"X": cast_if_needed(x, dtype)}, {"axis": axis, "flatten": axis is None}, name)


def cummax(x: Variable, axis: int | None = None, dtype: DTypeLike = "int64", name: Name = None) -> Pair:
    """Returns the largest value so far and its index, along an axis or in the flattened tensor."""
    return _running_extreme("cummax", x, axis, dtype, name)


def cummin(x: Variable, axis: int | None = None, dtype: DTypeLike = "int64", name: Name = None) -> Pair:
    return _running_extreme("cummin", x, axis, dtype, name)


def _running_extreme(op_type: str, x: Variable, axis: int | None, dtype: DTypeLike, name: Name) -> Pair:
    inputs = {"x": layers.reshape(x, [-1]) if axis is None else x}
    return apply(op_type, inputs, {"axis": axis, "dtype": as_dtype(dtype)}, name)


def renorm(x: Variable, p: float, axis: int, max_norm: float) -> Variable:
    """Scales down each slice along the axis whose p-norm is above `max_norm`."""
    return apply("renorm", {"X": x}, {"p": p, "axis": axis_of(x, axis), "max_norm": max_norm})


cumsum_, cumprod_, renorm_ = in_place(cumsum), in_place(cumprod), in_place(renorm)
