"""Diagonals and triangles of matrices."""

import torch
from torch import Tensor

from oarlock.ir.attributes import Long
from oarlock.ir.types import Spec
from oarlock.ops.define import op
from oarlock.ops.shapes import (
    normal_axis,
    require,
    require_rank,
    same,
)


def _two_axes(dim1: int, dim2: int, rank: int) -> list[int]:
    axes = sorted({normal_axis(dim1, rank), normal_axis(dim2, rank)})
    require(len(axes) == 2, "dim1 and dim2 must be different axes")
    return axes


def _trace_shape(x: Spec, *, dim1: int, dim2: int, axis1: int, axis2: int, **_: object) -> Spec:
    axes = _two_axes(dim1, dim2, x.rank) if axis1 == axis2 else _two_axes(axis1, axis2, x.rank)
    return x.reshaped(*[size for axis, size in enumerate(x.shape) if axis not in axes])


@op("trace: Input -> Out", _trace_shape, scalars=True)
def trace(x: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1, axis1: int = 0, axis2: int = 0) -> Tensor:
    """The sum of a diagonal.

    2.x calls the attributes `axis`, and 1.x `dim`. The lower axis gives the rows, in either order.
    """
    axes = _two_axes(dim1, dim2, x.dim()) if axis1 == axis2 else _two_axes(axis1, axis2, x.dim())
    return x.diagonal(offset, *axes).sum(-1, dtype=x.dtype)


def _diag_embed_shape(x: Spec, *, offset: int, dim1: int, dim2: int) -> Spec:
    *shape, length = x.shape
    for axis in _two_axes(dim1, dim2, x.rank + 1):
        shape.insert(axis, -1 if length < 0 else length + abs(offset))
    return x.reshaped(*shape)


@op("diag_embed: Input -> Out", _diag_embed_shape)
def diag_embed(x: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    return torch.diag_embed(x, offset, dim1, dim2)


def _diagonal_shape(x: Spec, *, offset: int, axis1: int, axis2: int) -> Spec:
    first, second = normal_axis(axis1, x.rank), normal_axis(axis2, x.rank)
    require(first != second, "axis1 and axis2 must be different axes")
    rows, columns = x.shape[first], x.shape[second]
    length = -1 if min(rows, columns) < 0 else max(min(rows + min(offset, 0), columns - max(offset, 0)), 0)
    return x.reshaped(*(size for axis, size in enumerate(x.shape) if axis not in (first, second)), length)


@op("diagonal: Input -> Out", _diagonal_shape)
def diagonal(x: Tensor, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    return x.diagonal(offset, axis1, axis2).clone(memory_format=torch.contiguous_format)


def _diag_v2_shape(x: Spec, *, offset: int, **_: object) -> Spec:
    require_rank(x, 0, 1, 2)
    if not x.rank:
        return _diag_v2_shape(x.reshaped(1), offset=offset)
    if x.rank == 2:
        return _diagonal_shape(x, offset=offset, axis1=0, axis2=1)
    return x.reshaped(*[-1 if x.shape[0] < 0 else x.shape[0] + abs(offset)] * 2)


@op("diag_v2: X -> Out", _diag_v2_shape)
def diag_v2(x: Tensor, *, offset: int = 0, padding_value: float = 0.0) -> Tensor:
    """A matrix's diagonal, or the matrix that has a vector for its diagonal."""
    if x.dim() > 1:
        return x.diag(offset)
    return x.new_full([x.numel() + abs(offset)] * 2, padding_value).diagonal_scatter(x.reshape(-1), offset)


@op("fill_diagonal: X -> Out", same)
def fill_diagonal(x: Tensor, *, value: float = 0.0, offset: int = 0, wrap: bool = False) -> Tensor:
    """Sets the elements whose indices are all equal, once `offset` is taken from the last."""
    require(x.dim() == 2 or len(set(x.shape)) == 1 < x.dim(), "expected a matrix, or more axes that have one size")
    first, *middle, last = torch.meshgrid(*(torch.arange(size, device=x.device) for size in x.shape), indexing="ij")
    row = first % (x.shape[-1] + 1) if wrap else first
    chosen = (last - offset == row) & (row < x.shape[-1])
    for each in middle:
        chosen &= each == first
    return x.masked_fill(chosen, value)


@op("fill_diagonal_tensor: X Y -> Out", same)
def fill_diagonal_tensor(x: Tensor, y: Tensor, *, offset: Long = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    shape = x.diagonal(offset, dim1, dim2).shape
    require(y.shape in (shape, (1, *shape)), f"the diagonal has shape {list(shape)}, but Y has {list(y.shape)}")
    return x.diagonal_scatter(y.reshape(shape), offset, dim1, dim2)


@op("tril_triu: X -> Out", same, lod="X")
def triangle(x: Tensor, *, diagonal: int = 0, lower: bool = True) -> Tensor:
    return x.tril(diagonal) if lower else x.triu(diagonal)


def _diag_shape(diagonal: Spec) -> Spec:
    require_rank(diagonal, 1)
    return diagonal.reshaped(*diagonal.shape * 2)


@op("diag: Diagonal -> Out", _diag_shape)
def diag(diagonal: Tensor) -> Tensor:
    return torch.diag_embed(diagonal)
