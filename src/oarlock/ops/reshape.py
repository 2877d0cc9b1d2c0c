"""Operators that rearrange, join, split or repeat whole tensors."""

import itertools
from collections.abc import Sequence

import torch
from torch import Size, Tensor

from oarlock.ir.attributes import Ints
from oarlock.ir.schema import TensorAttr
from oarlock.ir.types import LoD, Shape, Spec, VarType
from oarlock.kernels.ragged import joined, own_lod
from oarlock.ops.define import gradient, op
from oarlock.ops.shapes import known, normal_axis, product, replaced, require, require_alike, same

Sizes = Sequence[int | None]  # an attribute as a shape rule sees it


def _resolve(old: Sequence[int], wanted: Sizes) -> Shape:
    """0 copies the old size of that axis, and one -1 takes what is left."""
    problem = f"shape {list(old)} cannot become {list(known(wanted))}"
    require(list(wanted).count(-1) <= 1 and 0 not in wanted[len(old) :], problem)
    sizes = known(old[axis] if size == 0 else size for axis, size in enumerate(wanted))
    total, given = product(old), product(size for size, asked in zip(sizes, wanted) if asked != -1)
    if total < 0 or given < 0:
        return sizes
    if -1 not in sizes:
        require(total == given, problem)
        return sizes
    require(given > 0 and total % given == 0, problem)
    return replaced(sizes, sizes.index(-1), total // given)


@op(
    "reshape2 reshape: X -> Out",
    lambda x, *, shape: x.reshaped(*_resolve(x.shape, shape)),
    lod="X",
    view=True,
    xshape=True,
    tensor_attrs={"shape": TensorAttr("Shape", "ShapeTensor")},
    precision="widest",
)
def reshape(x: Tensor, *, shape: Ints = ()) -> Tensor:
    return x.reshape([x.shape[axis] if size == 0 else size for axis, size in enumerate(shape)])


def _squeezed(shape: Sequence[int], axes: Ints) -> Shape:
    chosen = {normal_axis(axis, len(shape)) for axis in axes}
    dropped = {axis for axis, size in enumerate(shape) if size == 1 and (axis in chosen or not chosen)}
    dropped |= {axis for axis in chosen if shape[axis] == -1}
    return tuple(size for axis, size in enumerate(shape) if axis not in dropped) or (1,)


@op(
    "squeeze2 squeeze: X -> Out",
    lambda x, *, axes: x.reshaped(*_squeezed(x.shape, axes)),
    lod="X",
    view=True,
    xshape=True,
    precision="widest",
)
def squeeze(x: Tensor, *, axes: Ints = ()) -> Tensor:
    return x.reshape(_squeezed(x.shape, axes))


def _unsqueezed(shape: Sequence[int], axes: Sizes) -> Shape:
    sizes = list(shape)
    for axis in axes:
        if axis is None:
            return (-1,) * (len(shape) + len(axes))
        sizes.insert(normal_axis(axis, len(sizes) + 1), 1)
    return tuple(sizes)


@op(
    "unsqueeze2 unsqueeze: X -> Out",
    lambda x, *, axes: x.reshaped(*_unsqueezed(x.shape, axes)),
    lod="X",
    view=True,
    xshape=True,
    tensor_attrs={"axes": TensorAttr("AxesTensor", "AxesTensorList")},
    precision="widest",
)
def unsqueeze(x: Tensor, *, axes: Ints = ()) -> Tensor:
    return x.reshape(_unsqueezed(x.shape, axes))


def _flattened(shape: Sequence[int], axis: int) -> Shape:
    require(0 <= axis <= len(shape), f"axis must be from 0 to {len(shape)}, but is {axis}")
    return product(shape[:axis]), product(shape[axis:])


@op(
    "flatten2 flatten: X -> Out",
    lambda x, *, axis: x.reshaped(*_flattened(x.shape, axis)),
    lod="X",
    view=True,
    xshape=True,
    precision="widest",
)
def flatten(x: Tensor, *, axis: int = 1) -> Tensor:
    return x.reshape(_flattened(x.shape, axis))


def _merged(shape: Sequence[int], start_axis: int, stop_axis: int) -> Shape:
    start, stop = normal_axis(start_axis, len(shape)), normal_axis(stop_axis, len(shape))
    require(start <= stop, f"start_axis {start_axis} comes after stop_axis {stop_axis}")
    return (*shape[:start], product(shape[start : stop + 1]), *shape[stop + 1 :])


@op(
    "flatten_contiguous_range: X -> Out",
    lambda x, *, start_axis, stop_axis: x.reshaped(*_merged(x.shape, start_axis, stop_axis)),
    lod="X",
    view=True,
    xshape=True,
    precision="widest",
)
def flatten_range(x: Tensor, *, start_axis: int = 1, stop_axis: int = 1) -> Tensor:
    return x.reshape(_merged(x.shape, start_axis, stop_axis))


@gradient("flatten_contiguous_range", view=True)
@gradient("reshape2", "squeeze2", "unsqueeze2", "flatten2", "reshape", "squeeze", "unsqueeze", "flatten", view=True)
def reshape_grad(x_shape: Size, d_out: Tensor) -> Tensor:
    return d_out.reshape(x_shape)


def _transposed_shape(x: Spec, *, axis: Ints) -> Spec:
    require(sorted(axis) == list(range(x.rank)), f"{list(axis)} is not an order of {x.rank} axes")
    return x.reshaped(*(x.shape[each] for each in axis))


@op("transpose2 transpose: X -> Out", _transposed_shape, view=True, xshape=True, precision="widest")
def transpose(x: Tensor, *, axis: Ints = ()) -> Tensor:
    return x.permute(tuple(axis))


@gradient("transpose2", "transpose", view=True)
def transpose_grad(d_out: Tensor, *, axis: Ints) -> Tensor:
    return d_out.permute(sorted(range(len(axis)), key=axis.__getitem__))


@op("reverse: X -> Out", same, precision="widest")
def reverse(x: Tensor, *, axis: Ints = ()) -> Tensor:
    return x.flip(tuple(axis))


def _concat_shape(xs: list[Spec], *, axis: int | None) -> Spec:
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
)
def concat(xs: list[Tensor], lods: list[LoD], *, axis: int = 0) -> tuple[Tensor, LoD]:
    """Along the rows it joins the sequences too."""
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
    lambda x, *, axis, num: [x.reshaped(*replaced(x.shape, axis) or (1,))] * num,
    view=True,
    precision="widest",
)
def unstack(x: Tensor, *, axis: int = 0, num: int = 0) -> Sequence[Tensor]:
    require(x.shape[axis] == num, f"expected {num} slices along axis {axis}, but there are {x.shape[axis]}")
    return x.unbind(axis) if x.dim() > 1 else x.split(1)


def _expand_shape(x: Spec, *, expand_times: Sizes) -> Spec:
    require(len(expand_times) == x.rank, f"expand_times must have {x.rank} entries, one for each axis")
    return x.reshaped(*map(product, zip(x.shape, known(expand_times))))


@op(
    "expand: X -> Out",
    _expand_shape,
    lod="X",
    tensor_attrs={"expand_times": TensorAttr("ExpandTimes", "expand_times_tensor")},
    precision="widest",
)
def expand(x: Tensor, *, expand_times: Ints = ()) -> Tensor:
    require(len(expand_times) == x.dim(), "expand_times must have one entry for each axis")
    return x.repeat(tuple(expand_times))


@gradient("expand")
def expand_grad(x_shape: Size, d_out: Tensor, *, expand_times: Ints) -> Tensor:
    copies = d_out.reshape(list(itertools.chain(*zip(expand_times, x_shape))))
    return copies.sum(list(range(0, copies.dim(), 2)))


@op("expand_as: X target_tensor~ -> Out", lambda x, target: x.reshaped(*target.shape))
def expand_as(x: Tensor, target: Tensor) -> Tensor:
    fits = x.dim() == target.dim() and not any(goal % size for size, goal in zip(x.shape, target.shape))
    require(fits, "each size of the target must be a multiple of the input's")
    return x.repeat([goal // size for size, goal in zip(x.shape, target.shape)])


@op("shape: Input -> Out", lambda x: Spec((x.rank,), VarType.INT32), grad=False, precision="any")
def shape_of(x: Tensor) -> Tensor:
    return torch.tensor(x.shape, dtype=torch.int32, device=x.device)


@op("size: Input -> Out", lambda x: Spec((1,), VarType.INT64), grad=False, precision="any")
def size_of(x: Tensor) -> Tensor:
    return torch.tensor([x.numel()], device=x.device)
