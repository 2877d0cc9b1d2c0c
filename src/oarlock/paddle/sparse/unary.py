"""Functions of one sparse tensor. Those of each element apply to the stored values alone."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Protocol

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import named
from oarlock.ir.aliases import DTypeLike, IntOrInts, IntOrTensor
from oarlock.ir.types import INEXACT
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle._arguments import Name, as_list, axis_of, cast_if_needed, rank_of, tensor_of
from oarlock.paddle.tensor.sparse import (
    CSR,
    SparseTensor,
    as_sparse,
    axes_of,
    coalesce,
    selected,
    true_places,
    unraveled,
)

__all__ = [
    "abs", "asin", "asinh", "atan", "atanh", "cast", "coalesce", "deg2rad", "expm1", "isnan", "log1p", "neg", "pow",
    "rad2deg", "reshape", "sin", "sinh", "slice", "sqrt", "square", "sum", "tan", "tanh", "transpose",
]  # fmt: skip


class _OfEach(Protocol):
    def __call__(self, x: Variable, name: Name = None) -> SparseTensor: ...


def of_each(function: Callable[..., Variable]) -> _OfEach:
    def on_values(x: Variable, name: Name = None) -> SparseTensor:
        return as_sparse(x).holding(function(as_sparse(x).entries, name=name))

    return named(function.__name__, on_values)


sin, tan, asin, atan = map(of_each, (tensor.sin, tensor.tan, tensor.asin, tensor.atan))
sinh, tanh, asinh, atanh = map(of_each, (tensor.sinh, tensor.tanh, tensor.asinh, tensor.atanh))
sqrt, square, log1p, expm1 = map(of_each, (tensor.sqrt, tensor.square, tensor.log1p, tensor.expm1))
abs, neg, isnan, deg2rad, rad2deg = map(of_each, (tensor.abs, tensor.neg, tensor.isnan, tensor.deg2rad, tensor.rad2deg))


def pow(x: SparseTensor, factor: float, name: Name = None) -> SparseTensor:
    return as_sparse(x).holding(tensor.pow(x.entries, factor, name))


def cast(
    x: SparseTensor, index_dtype: DTypeLike | None = None, value_dtype: DTypeLike | None = None, name: Name = None
) -> SparseTensor:
    entries = tensor.assign(cast_if_needed(as_sparse(x).entries, value_dtype))
    return SparseTensor(cast_if_needed(x.coordinates, index_dtype), entries, x.sizes, x.layout)


def _moved(x: SparseTensor, coordinates: Variable, entries: Variable, sizes: Sequence[IntOrTensor]) -> SparseTensor:
    made = SparseTensor(cast_if_needed(coordinates, x.coordinates.dtype), tensor.assign(entries), sizes)
    return made.in_layout(CSR) if x.layout == CSR else made


def _with_all_axes_sparse(x: SparseTensor) -> SparseTensor:
    width = math.prod(x.sizes[x.sparse_rank :])
    places = tensor.unsqueeze(x.flat_places() * width, 1) + tensor.arange(width, dtype="int64")
    coordinates = cast_if_needed(unraveled(tensor.flatten(places), x.sizes), x.coordinates.dtype)
    return SparseTensor(coordinates, tensor.flatten(x.entries), x.sizes)


def transpose(x: SparseTensor, perm: Sequence[int], name: Name = None) -> SparseTensor:
    """Differs: dense axes may move in front of sparse ones, and then become sparse."""
    count, perm = as_sparse(x).sparse_rank, [axis_of(x, axis) for axis in perm]
    if sorted(perm) != list(range(rank_of(x))):
        raise ArgumentError(f"perm must list each of the {rank_of(x)} axes once, but got {perm}")
    if max(perm[:count]) >= count:
        x, count = _with_all_axes_sparse(x), len(perm)
    axes, entries = (
        axes_of(x.coordinates),
        tensor.transpose(x.entries, [0, *(axis - count + 1 for axis in perm[count:])]),
    )
    return _moved(x, tensor.stack([axes[axis] for axis in perm[:count]]), entries, [x.sizes[axis] for axis in perm])


def reshape(x: SparseTensor, shape: Sequence[int], name: Name = None) -> SparseTensor:
    """0 keeps the size of that axis, and -1 is inferred. The dense axes must stay as they are."""
    dense, total = as_sparse(x).sizes[x.sparse_rank :], math.prod(x.sizes)
    sizes = [x.sizes[axis] if size == 0 else size for axis, size in enumerate(shape)]
    if -1 in shape:
        others = -math.prod(sizes)
        if isinstance(others, Variable):
            total = tensor_of(total, "int64")
        sizes[list(shape).index(-1)] = operator.floordiv(total, others)
    count = len(sizes) - len(dense)
    if list(shape).count(-1) > 1 or (-1 not in x.shape and (math.prod(sizes) != total or sizes[count:] != dense)):
        raise ArgumentError(f"a sparse {x.spec} with {len(dense)} dense axes cannot take the shape {list(shape)}")
    return _moved(x, unraveled(x.flat_places(), sizes[:count]), x.entries, sizes)


def slice(
    x: SparseTensor,
    axes: Sequence[int] | Variable,
    starts: Sequence[int] | Variable,
    ends: Sequence[int] | Variable,
    name: Name = None,
) -> SparseTensor:
    coordinates, entries, sizes = axes_of(as_sparse(x).coordinates), x.entries, list(x.sizes)
    for given, start, end in zip(as_list(axes), as_list(starts), as_list(ends), strict=True):
        if x.shape[axis := axis_of(x, given)] < 0:
            raise ArgumentError(f"the size of axis {axis} must be known to slice it, but the tensor is {x.spec}")
        kept = range(x.shape[axis])[start:end]
        sizes[axis] = len(kept)
        if axis >= x.sparse_rank:
            entries = tensor.slice(entries, [axis - x.sparse_rank + 1], [kept.start], [kept.stop])
            continue
        coordinates[axis] = along = coordinates[axis] - kept.start
        inside = true_places(tensor.logical_and(along >= 0, along < len(kept)))
        entries, *coordinates = (selected(each, inside) for each in (entries, *coordinates))
    return _moved(x, tensor.stack(coordinates), entries, sizes)


def sum(
    x: SparseTensor,
    axis: IntOrInts | None = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: Name = None,
) -> SparseTensor:
    """As in Paddle, a CSR matrix keeps both its axes, and a COO tensor keeps a sparse one."""
    count, summed = as_sparse(x).sparse_rank, {axis_of(x, each) for each in as_list(axis)} or set(range(rank_of(x)))
    entries = cast_if_needed(x.entries, dtype or (None if x.dtype in INEXACT else "int64"))
    if dense := [each - count + 1 for each in summed if each >= count]:
        entries = tensor.sum(entries, dense, keepdim=keepdim)
    kept = [each for each in range(rank_of(x)) if keepdim or each not in summed]
    if x.layout == CSR and len(kept) < 2:
        kept = [0, max([1, *kept])]
    elif not kept or kept[0] >= count:
        kept = [0, *kept]
    axes = [along * 0 if each in summed else along for each, along in enumerate(axes_of(x.coordinates))]
    sizes = [1 if each in summed else x.sizes[each] for each in kept]
    coordinates = cast_if_needed(tensor.stack([axes[each] for each in kept if each < count]), x.coordinates.dtype)
    return SparseTensor(coordinates, entries, sizes).in_layout(x.layout)
