"""2.x's ways of choosing elements: by a mask, by rank or by position."""

import functools
from typing import Any

import torch
from torch import Tensor

from oarlock.ir.schema import TensorAttr
from oarlock.ir.types import Spec, VarType
from oarlock.kernels.tensors import check_ids
from oarlock.ops.broadcast import broadcast
from oarlock.ops.define import op
from oarlock.ops.shapes import known, normal_axis, replaced, require, require_alike, require_rank, same


@op("where: Condition~ X Y -> Out", lambda condition, x, y: functools.reduce(broadcast, (x, y, condition)), lod="X")
def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    require(x.dtype == y.dtype, "X and Y must have one dtype")
    return torch.where(condition, x, y)


def _masked_shape(x: Spec, mask: Spec) -> Spec:
    require_alike(x, mask)
    return x.reshaped(-1)


@op("masked_select: X Mask~ -> Y", _masked_shape)
def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    return x.masked_select(mask)


def _ranked_shape(x: Spec, k: int | None, axis: int, *sizes: int | None) -> tuple[Spec, Spec]:
    size = x.shape[normal_axis(axis, x.rank)]
    require(k is None or (k >= 1 and not 0 <= size < k), f"k is {k}, but must be from 1 to {size}")
    shape = replaced(x.shape, axis, *known(sizes)) or (1,)
    return Spec(shape, x.dtype), Spec(shape, VarType.INT64)


@op(
    "top_k_v2: X -> Out Indices~",
    lambda x, *, k, axis, **_: _ranked_shape(x, k, axis, k),
    lod="X",
    tensor_attrs={"k": TensorAttr("K")},
)
def top_k(x: Tensor, *, k: int = 1, axis: int = -1, largest: bool = True, sorted: bool = True) -> tuple[Tensor, Tensor]:
    # Of equal values `max` and `min` give the first, as Paddle does; `topk` promises no order.
    values, indices = (x.max if largest else x.min)(axis, keepdim=True) if k == 1 else x.topk(k, axis, largest)
    return values, indices


@op("kthvalue: X -> Out Indices~", lambda x, *, k, axis, keepdim: _ranked_shape(x, k, axis, *[1] * keepdim))
def kthvalue(x: Tensor, *, k: int = 1, axis: int = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    values, indices = x.kthvalue(k, axis, keepdim or x.dim() == 1)
    return values, indices


def _positions_shape(_: Spec, values: Spec, *, out_int32: bool, **__: Any) -> Spec:
    return Spec(values.shape, VarType.INT32 if out_int32 else VarType.INT64)


@op("searchsorted: SortedSequence Values -> Out~", _positions_shape, grad=False)
def searchsorted(ordered: Tensor, values: Tensor, *, out_int32: bool = False, right: bool = False) -> Tensor:
    return torch.searchsorted(ordered.contiguous(), values.contiguous(), out_int32=out_int32, right=right)


@op("take_along_axis: Input Index~ -> Result", lambda x, index, **_: x.reshaped(*index.shape))
def take_along_axis(x: Tensor, index: Tensor, *, Axis: int = 0) -> Tensor:
    check_ids(index, x.shape[Axis], "index")
    return x.gather(Axis, index.long())


def _diagonal_shape(x: Spec, *, offset: int, axis1: int, axis2: int) -> Spec:
    first, second = normal_axis(axis1, x.rank), normal_axis(axis2, x.rank)
    require(first != second, "axis1 and axis2 must be different axes")
    rows, columns = x.shape[first], x.shape[second]
    length = -1 if min(rows, columns) < 0 else max(min(rows + min(offset, 0), columns - max(offset, 0)), 0)
    return x.reshaped(*(size for axis, size in enumerate(x.shape) if axis not in (first, second)), length)


@op("diagonal: Input -> Out", _diagonal_shape)
def diagonal(x: Tensor, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    return x.diagonal(offset, axis1, axis2).clone(memory_format=torch.contiguous_format)


def _diag_shape(x: Spec, *, offset: int, **_: Any) -> Spec:
    require_rank(x, 1, 2)
    if x.rank == 2:
        return _diagonal_shape(x, offset=offset, axis1=0, axis2=1)
    return x.reshaped(*[-1 if x.shape[0] < 0 else x.shape[0] + abs(offset)] * 2)


@op("diag_v2: X -> Out", _diag_shape)
def diag(x: Tensor, *, offset: int = 0, padding_value: float = 0.0) -> Tensor:
    """A matrix's diagonal, or the matrix that has a vector for its diagonal."""
    if x.dim() != 1:
        return x.diag(offset)
    return x.new_full([len(x) + abs(offset)] * 2, padding_value).diagonal_scatter(x, offset)


@op("tril_triu: X -> Out", same, lod="X")
def triangle(x: Tensor, *, diagonal: int = 0, lower: bool = True) -> Tensor:
    return x.tril(diagonal) if lower else x.triu(diagonal)


def _unbound_shape(x: Spec, *, axis: int) -> list[Spec]:
    require(x.shape[normal_axis(axis, x.rank)] >= 0, f"the size of axis {axis} must be known")
    return [x.reshaped(*replaced(x.shape, axis) or (1,))] * x.shape[axis]


@op("unbind: X -> Out*", _unbound_shape, view=True)
def unbind(x: Tensor, *, axis: int = 0) -> list[Tensor]:
    return [torch.atleast_1d(part) for part in x.unbind(axis)]
