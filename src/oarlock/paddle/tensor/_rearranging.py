"""Reshaping, joining, splitting and repeating."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.frontend import layers
from oarlock.frontend.layers.common import apply
from oarlock.frontend.layers.shapes import unstack
from oarlock.frontend.layers.tensors import cast
from oarlock.ir.aliases import ArrayLike, DTypeLike, IntOrInts, IntOrTensor, ShapeOrTensor
from oarlock.ir.types import as_dtype
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import (
    Axes,
    Name,
    as_list,
    axis_of,
    broadcast_together,
    checked,
    in_place,
    rank_of,
    sizes_of,
    tensor_of,
)
from oarlock.paddle._windows import windowed
from oarlock.paddle.fluid.layers import multiplex, shard_index
from oarlock.paddle.tensor._indexed import gather_nd
from oarlock.paddle.tensor._products import transpose
from oarlock.paddle.tensor.creation import to_tensor

__all__ = [
    "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_tensors", "broadcast_to", "cast", "cast_", "chunk",
    "combinations", "concat", "crop", "expand", "expand_as", "flatten", "flatten_", "flip", "moveaxis", "multiplex",
    "repeat_interleave", "reshape", "reshape_", "reverse", "roll", "rot90", "shard_index", "slice", "split", "squeeze",
    "squeeze_", "stack", "strided_slice", "tile", "tolist", "unbind", "unflatten", "unique", "unique_consecutive",
    "unsqueeze", "unsqueeze_", "unstack", "vsplit",
]  # fmt: skip


def reshape(x: Variable, shape: ShapeOrTensor, name: Name = None) -> Variable:
    """Gives a tensor a new shape, in which 0 keeps the size of that axis and -1 is inferred."""
    return layers.reshape(x, shape, name=name)


def flatten(x: Variable, start_axis: int = 0, stop_axis: int = -1, name: Name = None) -> Variable:
    attrs = {"start_axis": start_axis, "stop_axis": stop_axis}
    return apply("flatten_contiguous_range", {"X": x}, attrs, name, layer="flatten")


def unflatten(x: Variable, axis: int, shape: ShapeOrTensor, name: Name = None) -> Variable:
    """Replaces one axis with several."""
    axis, sizes = axis_of(x, axis), sizes_of(x)
    return reshape(x, [*sizes[:axis], *shape, *sizes[axis + 1 :]], name)


def _at_least(rank: int, inputs: Sequence[ArrayLike | Variable]) -> Variable | list[Variable]:
    made = []
    for each in inputs:
        x = each if isinstance(each, Variable) else to_tensor(each)
        new_axes = [0, -1, 0] if rank == 3 and rank_of(x) != 2 else [-1] if rank == 3 else [0, 0]
        made.append(unsqueeze(x, new_axes[: rank - rank_of(x)]) if rank_of(x) < rank else x)
    return made[0] if len(made) == 1 else made


def atleast_1d(*inputs: ArrayLike | Variable, name: Name = None) -> Variable | list[Variable]:
    return _at_least(1, inputs)


def atleast_2d(*inputs: ArrayLike | Variable, name: Name = None) -> Variable | list[Variable]:
    return _at_least(2, inputs)


def atleast_3d(*inputs: ArrayLike | Variable, name: Name = None) -> Variable | list[Variable]:
    """As in NumPy, a vector gets an axis on each side, and a matrix one at its end."""
    return _at_least(3, inputs)


def squeeze(x: Variable, axis: Axes = None, name: Name = None) -> Variable:
    return layers.squeeze(x, as_list(axis), name)


def unsqueeze(x: Variable, axis: IntOrInts | Variable, name: Name = None) -> Variable:
    return layers.unsqueeze(x, axis, name)


def moveaxis(x: Variable, source: Axes, destination: Axes, name: Name = None) -> Variable:
    sources, targets = ([axis_of(x, axis) for axis in as_list(each)] for each in (source, destination))
    if len({len(sources), len(targets), len(set(sources)), len(set(targets))}) != 1:
        raise ArgumentError(f"moveaxis needs as many different sources as destinations: {source}, {destination}")
    order = [axis for axis in range(rank_of(x)) if axis not in sources]
    for target, axis in sorted(zip(targets, sources)):
        order.insert(target, axis)
    return transpose(x, order, name)


def concat(x: Sequence[Variable], axis: IntOrTensor = 0, name: Name = None) -> Variable:
    return layers.concat(x, axis, name)


def stack(x: Sequence[Variable], axis: int = 0, name: Name = None) -> Variable:
    return layers.stack(x, axis)


def split(
    x: Variable, num_or_sections: int | Sequence[IntOrTensor], axis: IntOrTensor = 0, name: Name = None
) -> list[Variable]:
    return layers.split(x, num_or_sections, axis, name)


def chunk(x: Variable, chunks: int, axis: IntOrTensor = 0, name: Name = None) -> list[Variable]:
    return split(x, chunks, axis, name)


def vsplit(x: Variable, num_or_sections: int | Sequence[IntOrTensor], name: Name = None) -> list[Variable]:
    if rank_of(x) < 2:
        raise ArgumentError(f"vsplit takes at least two axes, but '{x.name}' is {x.spec}")
    return split(x, num_or_sections, 0, name)


def unbind(input: Variable, axis: int = 0) -> list[Variable]:
    return windowed(input, lambda base: apply("unbind", {"X": base}, {"axis": axis}))


def slice(input: Variable, axes: Sequence[int], starts: ShapeOrTensor, ends: ShapeOrTensor) -> Variable:
    """Takes `starts[i]:ends[i]` along each `axes[i]`."""
    return windowed(input, lambda base: layers.slice(base, axes, starts, ends))


def strided_slice(
    x: Variable,
    axes: Sequence[int],
    starts: ShapeOrTensor,
    ends: ShapeOrTensor,
    strides: ShapeOrTensor,
    name: Name = None,
) -> Variable:
    return windowed(x, lambda base: layers.strided_slice(base, axes, starts, ends, strides))


def crop(
    x: Variable, shape: ShapeOrTensor | None = None, offsets: ShapeOrTensor | None = None, name: Name = None
) -> Variable:
    """Cuts out a block of the given shape, starting at `offsets`. A size of -1 takes the rest of that axis."""
    axes = list(range(rank_of(x)))
    starts, sizes = (
        [absent] * len(axes) if given is None else [given[axis] for axis in axes]
        for given, absent in ((offsets, 0), (shape, -1))
    )
    ends = [2**31 if isinstance(size, int) and size == -1 else start + size for start, size in zip(starts, sizes)]
    return slice(x, axes, starts, ends)


def flip(x: Variable, axis: Axes, name: Name = None) -> Variable:
    return apply("reverse", {"X": x}, {"axis": [axis_of(x, each) for each in as_list(axis)]}, name, layer="flip")


reverse = flip


def rot90(x: Variable, k: int = 1, axes: Sequence[int] = (0, 1), name: Name = None) -> Variable:
    first, second = (axis_of(x, axis) for axis in axes)
    order = [{first: second, second: first}.get(axis, axis) for axis in range(rank_of(x))]
    for _ in range(k % 4):
        x = transpose(flip(x, second), order)
    return x


def roll(x: Variable, shifts: Axes, axis: Axes = None, name: Name = None) -> Variable:
    """Shifts elements cyclically along axes. With no axis, the tensor rolls as if it were flat."""
    steps = shifts if isinstance(shifts, Variable) else as_list(shifts)
    if isinstance(steps, list) and any(isinstance(each, Variable) for each in steps):
        steps = concat([reshape(tensor_of(each, "int64"), [1]) for each in steps])
    return apply("roll", {"X": x}, {"shifts": steps, "axis": as_list(axis)}, name)


def expand(x: Variable, shape: ShapeOrTensor, name: Name = None) -> Variable:
    """Broadcasts to a shape, in which -1 keeps the size of that axis."""
    return apply("expand_v2", {"X": x}, {"shape": shape}, name, layer="expand")


broadcast_to = expand


def expand_as(x: Variable, y: Variable, name: Name = None) -> Variable:
    attrs = {"target_shape": checked(y, "expand_as").spec.shape}
    return apply("expand_as_v2", {"X": x, "Y": y}, attrs, name, layer="expand_as")


def broadcast_tensors(input: Sequence[Variable], name: Name = None) -> list[Variable]:
    return broadcast_together(*input)


def tile(x: Variable, repeat_times: ShapeOrTensor, name: Name = None) -> Variable:
    return apply("tile", {"X": x}, {"repeat_times": repeat_times}, name)


def repeat_interleave(x: Variable, repeats: IntOrTensor, axis: int | None = None, name: Name = None) -> Variable:
    inputs = {"X": flatten(x) if axis is None else x}
    if isinstance(repeats, Variable):
        return apply("repeat_interleave", {**inputs, "RepeatsTensor": repeats}, {"dim": axis}, name)
    return apply("repeat_interleave", inputs, {"dim": axis, "Repeats": repeats}, name)


def unique(
    x: Variable,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    name: Name = None,
) -> Any:
    """Returns the distinct values, sorted.

    If asked for, there follow the index of each value's first occurrence, the inverse indices, and the counts.
    """
    asked = {"return_index": return_index, "return_inverse": return_inverse, "return_counts": return_counts}
    attrs = {"axis": as_list(axis), "dtype": as_dtype(dtype), "is_sorted": True, **asked}
    values, inverse, first, counts = apply("unique", {"X": x}, attrs, name)
    extras = list(itertools.compress((first, inverse, counts), asked.values()))
    return (values, *extras) if extras else values


def unique_consecutive(
    x: Variable,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    name: Name = None,
) -> Variable | tuple[Variable, ...]:
    """Keeps one value of each run of equal ones. If asked for, the inverse indices and the counts follow."""
    asked = {"return_inverse": return_inverse, "return_counts": return_counts}
    values, *extras = apply(
        "unique_consecutive", {"X": x}, {"axis": as_list(axis), "dtype": as_dtype(dtype), **asked}, name
    )
    return (values, *itertools.compress(extras, asked.values())) if any(asked.values()) else values


def combinations(x: Variable, r: int = 2, with_replacement: bool = False, name: Name = None) -> Variable:
    """A row for each way to choose `r` of a vector's elements."""
    if rank_of(x) != 1 or x.shape[0] < 0 or r < 0:
        raise ArgumentError(f"combinations takes a vector of known size and r of at least 0, but got {x.spec} and {r}")
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    chosen = np.array(list(choose(range(x.shape[0]), r)), "int64").reshape((-1, r, 1) if r else (0, 1))
    return gather_nd(x, to_tensor(chosen), name)


def tolist(x: Variable) -> list[Any]:
    return x.numpy().tolist()


reshape_, flatten_, cast_ = in_place(reshape), in_place(flatten), in_place(cast)
squeeze_, unsqueeze_ = in_place(squeeze), in_place(unsqueeze)
