"""Reading and writing at indices."""

from typing import Any

import torch
from torch import Size, Tensor

from oarlock.ir.schema import TensorAttr
from oarlock.ir.types import Spec, VarType
from oarlock.kernels.tensors import check_ids
from oarlock.ops.define import gradient, op
from oarlock.ops.shapes import agree, replaced, require, same


def _rows(index: Tensor, count: int) -> Tensor:
    check_ids(index, count, "index")
    return index.reshape(len(index)).long()


def _gather_shape(x: Spec, index: Spec, *, axis: int | None, **_: Any) -> Spec:
    is_list = index.rank == 1 or (index.rank == 2 and agree(index.shape[1], 1))
    require(is_list, f"the index must have shape [n] or [n, 1], but has {list(index.shape)}")
    return x.reshaped(*[-1] * x.rank if axis is None else replaced(x.shape, axis, index.shape[0]))


@op("gather: X Index~ -> Out", _gather_shape, tensor_attrs={"axis": TensorAttr("Axis")})
def gather(x: Tensor, index: Tensor, *, axis: int = 0) -> Tensor:
    return x.index_select(axis, _rows(index, x.shape[axis]))


@gradient("gather")
def gather_grad(x_shape: Size, index: Tensor, d_out: Tensor, *, axis: int) -> Tensor:
    return d_out.new_zeros(x_shape).index_add(axis, index.reshape(-1), d_out)


def _gather_nd_shape(x: Spec, index: Spec) -> Spec:
    require(0 <= index.shape[-1] <= x.rank, f"each index can have at most {x.rank} coordinates")
    return x.reshaped(*(index.shape[:-1] + x.shape[index.shape[-1] :]) or (1,))


def flat_positions(x: Tensor, index: Tensor) -> Tensor:
    """One number for each set of coordinates along the leading axes of x."""
    flat = index.new_zeros(index.shape[:-1], dtype=torch.long)
    for coordinates, size in zip(index.unbind(-1), x.shape):
        check_ids(coordinates, size, "index")
        flat = flat * size + coordinates
    return flat.reshape(-1)


@op("gather_nd: X Index~ -> Out", _gather_nd_shape, lod="X")
def gather_nd(x: Tensor, index: Tensor) -> Tensor:
    depth = index.shape[-1]
    rows = x.reshape(-1, *x.shape[depth:]).index_select(0, flat_positions(x, index))
    return rows.reshape(index.shape[:-1] + x.shape[depth:] or (1,))


@op("scatter: X Ids~ Updates -> Out", same)
def scatter(x: Tensor, ids: Tensor, updates: Tensor, *, overwrite: bool = True) -> Tensor:
    """A row that is named several times gets the last of its updates, or without `overwrite` their sum."""
    rows = _rows(ids, len(x))
    if overwrite:
        order = torch.arange(len(rows), device=rows.device)
        is_last = order.new_zeros(len(x)).scatter_reduce(0, rows, order, "amax")[rows] == order
        rows, updates = rows[is_last], updates[is_last]
    return x.index_fill(0, rows, 0).index_add(0, rows, updates)


@op("where_index: Condition -> Out", lambda condition: Spec((-1, condition.rank), VarType.INT64), grad=False)
def where_index(condition: Tensor) -> Tensor:
    return condition.nonzero()
