"""The small operators of linear algebra and indexing that 1.8 added."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from oarlock.ir.attributes import Longs
from oarlock.ir.schema import TensorAttr
from oarlock.ir.types import Spec
from oarlock.kernels.tensors import check_ids
from oarlock.ops.broadcast import broadcast_shapes
from oarlock.ops.define import op
from oarlock.ops.shapes import agree, alike, normal_axis, product, replaced, require, require_rank, same

_FIRST_OF_THREE = 9  # as an axis of `cross`


def _dot_shape(x: Spec, y: Spec) -> Spec:
    require_rank(alike(x, y), 1, 2)
    return x.reshaped(*x.shape[:-1], 1)


@op("dot: X Y -> Out", _dot_shape)
def dot(x: Tensor, y: Tensor) -> Tensor:
    require(x.shape == y.shape and x.dim() <= 2, "the shapes must be the same")
    return (x * y).sum(-1, keepdim=True, dtype=x.dtype)


@op("cross: X Y -> Out", alike)
def cross(x: Tensor, y: Tensor, *, dim: int = _FIRST_OF_THREE) -> Tensor:
    require(x.shape == y.shape and 3 in x.shape, "the shapes must be the same, with an axis of 3")
    return torch.linalg.cross(x, y, dim=x.shape.index(3) if dim == _FIRST_OF_THREE else dim)


def _dist_shape(x: Spec, y: Spec, **_: Any) -> Spec:
    require(broadcast_shapes(x.shape, y.shape) is not None, "the shapes do not broadcast")
    return x.reshaped(1)


@op("dist: X Y -> Out", _dist_shape)
def dist(x: Tensor, y: Tensor, *, p: float = 2.0) -> Tensor:
    return torch.linalg.vector_norm(x - y, p).reshape(1)


def _kron_shape(x: Spec, y: Spec) -> Spec:
    return x.reshaped(
        *[product(pair) for pair in itertools.zip_longest(x.shape[::-1], y.shape[::-1], fillvalue=1)][::-1]
    )


@op("kron: X Y -> Out", _kron_shape)
def kron(x: Tensor, y: Tensor) -> Tensor:
    return torch.kron(x.contiguous(), y.contiguous())


def _two_axes(dim1: int, dim2: int, rank: int) -> list[int]:
    axes = sorted({normal_axis(dim1, rank), normal_axis(dim2, rank)})
    require(len(axes) == 2, "dim1 and dim2 must be different axes")
    return axes


def _trace_shape(x: Spec, *, dim1: int, dim2: int, axis1: int, axis2: int, **_: Any) -> Spec:
    axes = _two_axes(dim1, dim2, x.rank) if axis1 == axis2 else _two_axes(axis1, axis2, x.rank)
    return x.reshaped(*[size for axis, size in enumerate(x.shape) if axis not in axes] or [1])


@op("trace: Input -> Out", _trace_shape)
def trace(x: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1, axis1: int = 0, axis2: int = 0) -> Tensor:
    """2.x says `axis` for `dim`. The earlier of the two gives the rows whichever is named first."""
    axes = _two_axes(dim1, dim2, x.dim()) if axis1 == axis2 else _two_axes(axis1, axis2, x.dim())
    return torch.atleast_1d(x.diagonal(offset, *axes).sum(-1, dtype=x.dtype))


def _diag_embed_shape(x: Spec, *, offset: int, dim1: int, dim2: int) -> Spec:
    *shape, length = x.shape
    for axis in _two_axes(dim1, dim2, x.rank + 1):
        shape.insert(axis, -1 if length < 0 else length + abs(offset))
    return x.reshaped(*shape)


@op("diag_embed: Input -> Out", _diag_embed_shape)
def diag_embed(x: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    return torch.diag_embed(x, offset, dim1, dim2)


@op("roll: X -> Out", same, lod="X", tensor_attrs={"shifts": TensorAttr("ShiftsTensor")})
def roll(x: Tensor, *, shifts: Longs = (), dims: Longs = (), axis: Longs = ()) -> Tensor:
    """2.x says `axis` for `dims`. With neither, the tensor rolls as if it were flat."""
    require(len(shifts) == max(len(axis or dims), 1), "there must be a shift for each axis")
    return x.roll(list(shifts), list(axis or dims))


def _meshgrid_shape(vectors: Sequence[Spec]) -> list[Spec]:
    require(all(each.rank == 1 for each in vectors), "each input must have one axis")
    return [each.reshaped(*(vector.shape[0] for vector in vectors)) for each in vectors]


@op("meshgrid: X* -> Out*", _meshgrid_shape)
def meshgrid(vectors: Sequence[Tensor]) -> list[Tensor]:
    return [each.clone(memory_format=torch.contiguous_format) for each in torch.meshgrid(*vectors, indexing="ij")]


def _select_shape(x: Spec, index: Spec, *, dim: int) -> Spec:
    require(index.shape[1:] in ((), (1,)), "Index must be a list")
    return x.reshaped(*replaced(x.shape, dim, index.shape[0]))


@op("index_select: X Index~ -> Out", _select_shape)
def index_select(x: Tensor, index: Tensor, *, dim: int = 0) -> Tensor:
    check_ids(index, x.shape[dim], "index")
    return x.index_select(dim, index.view(len(index)))


def _sample_shape(x: Spec, index: Spec) -> Spec:
    require(x.rank == index.rank == 2 and agree(x.shape[0], index.shape[0]), "Index must have a row for each of X's")
    return x.reshaped(*index.shape)


@op("index_sample: X Index~ -> Out", _sample_shape)
def index_sample(x: Tensor, index: Tensor) -> Tensor:
    require(len(x) == len(index), "Index must have a row for each of X's")
    check_ids(index, x.shape[1], "index")
    return x.gather(1, index.long())
