"""Joining tensors along an axis, and splitting them."""

from collections.abc import Sequence

import torch
from torch import Size, Tensor

from oarlock.ir.attributes import Ints
from oarlock.ir.schema import TensorAttr
from oarlock.ir.types import LoD, Shape, Spec
from oarlock.kernels.sequence.ragged import joined, own_lod
from oarlock.ops.define import gradient, op
from oarlock.ops.shapes import (
    known,
    normal_axis,
    product,
    replaced,
    require,
    require_alike,
)
from oarlock.ops.tensor.reshape import Sizes


def _meshgrid_shape(vectors: Sequence[Spec]) -> list[Spec]:
    require(all(each.rank <= 1 for each in vectors), "each input must be a vector or a scalar")
    return [each.reshaped(*(product(vector.shape) for vector in vectors)) for each in vectors]


@op("meshgrid: X* -> Out*", _meshgrid_shape)
def meshgrid(vectors: Sequence[Tensor]) -> list[Tensor]:
    return [each.clone(memory_format=torch.contiguous_format) for each in torch.meshgrid(*vectors, indexing="ij")]


def _concat_shape(xs: list[Spec], *, axis: int | None) -> Spec:
    xs = [x for x in xs if x.shape != (0,)] or xs  # an empty list goes with any shape
    if axis is None:
        return xs[0].reshaped(*[-1] * xs[0].rank)
    others = [x.reshaped(*replaced(x.shape, axis, -1)) for x in xs]
    require(all(others[0].admits(x.shape) for x in others), f"the shapes may differ only along axis {axis}")
    sizes = [x.shape[axis] for x in xs]
    return xs[0].reshaped(*replaced(xs[0].shape, axis, -1 if -1 in sizes else sum(sizes)))


@op(
    "concat: X* X.lod* -> Out Out.lod",
    lambda xs, *, axis: _concat_shape(xs, axis=axis).with_lod(xs[0].lod_level),
    layout="keeps",
    tensor_attrs={"axis": TensorAttr("AxisTensor")},
    precision="widest",
    sign="keeps",
    selects=True,
)
def concat(xs: list[Tensor], lods: list[LoD], *, axis: int = 0) -> tuple[Tensor, LoD]:
    """Concatenates tensors. Along axis 0 it concatenates their LoDs too."""
    stacks_sequences = lods[0] and axis % xs[0].dim() == 0
    return torch.cat(xs, axis), joined(list(map(own_lod, xs, lods))) if stacks_sequences else lods[0]


@gradient("concat", view=True)
def concat_grad(xs_shape: list[Size], d_out: Tensor, *, axis: int) -> Sequence[Tensor]:
    return d_out.split_with_sizes([shape[axis] for shape in xs_shape], axis)


def _section_sizes(total: int, num: int, sections: Sizes) -> Shape:
    if not sections:
        require(num > 0 and (total < 0 or total % num == 0), f"an axis of size {total} has no {num} equal parts")
        return (-1 if total < 0 else total // num,) * num
    sizes = known(sections)
    if total < 0 or None in sections:
        return sizes
    rest = total - sum(size for size in sizes if size != -1)
    fits = rest == 0 if -1 not in sizes else rest >= 0 and sizes.count(-1) == 1
    require(fits, f"sections {list(sizes)} do not add up to {total}")
    return tuple(rest if size == -1 else size for size in sizes)


def _split_shape(x: Spec, *, num: int, sections: Sizes, axis: int | None) -> list[Spec]:
    if axis is None:
        return [x.reshaped(*[-1] * x.rank)] * (len(sections) or num)
    sizes = _section_sizes(x.shape[normal_axis(axis, x.rank)], num, sections)
    return [x.reshaped(*replaced(x.shape, axis, size)) for size in sizes]


@op(
    "split: X -> Out*",
    _split_shape,
    lod="X",
    view=True,
    tensor_attrs={"axis": TensorAttr("AxisTensor"), "sections": TensorAttr(each="SectionsTensorList")},
    precision="widest",
)
def split(x: Tensor, *, num: int = 0, sections: Ints = (), axis: int = 0) -> Sequence[Tensor]:
    return x.split_with_sizes(_section_sizes(x.shape[axis], num, sections), axis)


@gradient("split")
def split_grad(d_out: list[Tensor], *, axis: int) -> Tensor:
    return torch.cat(d_out, axis)


def _stack_shape(xs: list[Spec], *, axis: int) -> Spec:
    require_alike(*xs)
    axis = normal_axis(axis, xs[0].rank + 1)
    return xs[0].reshaped(*xs[0].shape[:axis], len(xs), *xs[0].shape[axis:])


@op("stack: X* -> Y", _stack_shape, lod="X", precision="widest")
def stack(xs: list[Tensor], *, axis: int = 0) -> Tensor:
    return torch.stack(xs, axis)


@gradient("stack", view=True)
def stack_grad(d_y: Tensor, *, axis: int) -> Sequence[Tensor]:
    return d_y.unbind(axis)


@op(
    "unstack: X -> Y*",
    lambda x, *, axis, num: [x.reshaped(*replaced(x.shape, axis))] * num,
    view=True,
    scalars=True,
    precision="widest",
)
def unstack(x: Tensor, *, axis: int = 0, num: int = 0) -> Sequence[Tensor]:
    require(x.shape[axis] == num, f"expected {num} slices along axis {axis}, but there are {x.shape[axis]}")
    return x.unbind(axis)


def _unbound_shape(x: Spec, *, axis: int) -> list[Spec]:
    require(x.shape[normal_axis(axis, x.rank)] >= 0, f"the size of axis {axis} must be known")
    return [x.reshaped(*replaced(x.shape, axis))] * x.shape[axis]


@op("unbind: X -> Out*", _unbound_shape, view=True, scalars=True)
def unbind(x: Tensor, *, axis: int = 0) -> list[Tensor]:
    return list(x.unbind(axis))
