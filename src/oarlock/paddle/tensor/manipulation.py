"""Rearranging, joining, repeating, and reading or writing at indices."""

import itertools
from collections.abc import Sequence
from typing import Any

from oarlock.errors import ArgumentError
from oarlock.frontend import layers
from oarlock.frontend.layers.common import apply
from oarlock.frontend.layers.shapes import slice, unstack
from oarlock.frontend.layers.tensors import cast
from oarlock.ir.aliases import DTypeLike, IntOrInts, IntOrTensor, NumberOrTensor, ShapeOrTensor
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
    size_along,
    tensor_of,
)
from oarlock.paddle.fluid.layers import multiplex, shard_index
from oarlock.paddle.tensor.linalg import transpose

__all__ = [
    "broadcast_tensors", "broadcast_to", "cast", "chunk", "concat", "crop", "expand", "expand_as", "flatten",
    "flatten_", "flip", "gather", "gather_nd", "index_add", "moveaxis", "multiplex", "put_along_axis",
    "repeat_interleave", "reshape", "reshape_", "reverse", "roll", "rot90", "scatter", "scatter_", "scatter_nd",
    "scatter_nd_add", "shard_index", "slice", "split", "squeeze", "squeeze_", "stack", "strided_slice",
    "take_along_axis", "tile", "tolist", "unbind", "unique", "unsqueeze", "unsqueeze_", "unstack",
]  # fmt: skip


def reshape(x: Variable, shape: ShapeOrTensor, name: Name = None) -> Variable:
    """Gives a tensor a new shape, in which 0 keeps the size of that axis and -1 is inferred."""
    return layers.reshape(x, shape, name=name)


def flatten(x: Variable, start_axis: int = 0, stop_axis: int = -1, name: Name = None) -> Variable:
    attrs = {"start_axis": start_axis, "stop_axis": stop_axis}
    return apply("flatten_contiguous_range", {"X": x}, attrs, name, layer="flatten")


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


def unbind(input: Variable, axis: int = 0) -> list[Variable]:
    return apply("unbind", {"X": input}, {"axis": axis})


def strided_slice(
    x: Variable,
    axes: Sequence[int],
    starts: ShapeOrTensor,
    ends: ShapeOrTensor,
    strides: ShapeOrTensor,
    name: Name = None,
) -> Variable:
    return layers.strided_slice(x, axes, starts, ends, strides)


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
    return apply("roll", {"X": x}, {"shifts": as_list(shifts), "axis": as_list(axis)}, name)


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


def gather(x: Variable, index: Variable, axis: IntOrTensor | None = None, name: Name = None) -> Variable:
    return apply("gather", {"X": x, "Index": index}, {"axis": axis}, name)


def gather_nd(x: Variable, index: Variable, name: Name = None) -> Variable:
    return layers.gather_nd(x, index, name)


def scatter(x: Variable, index: Variable, updates: Variable, overwrite: bool = True, name: Name = None) -> Variable:
    return layers.scatter(x, index, updates, name, overwrite)


def scatter_nd_add(x: Variable, index: Variable, updates: Variable, name: Name = None) -> Variable:
    return apply("scatter_nd_add", {"X": x, "Index": index, "Updates": updates}, name=name)


def scatter_nd(index: Variable, updates: Variable, shape: ShapeOrTensor, name: Name = None) -> Variable:
    return scatter_nd_add(layers.zeros(shape, updates.dtype), index, updates, name)


def index_add(x: Variable, index: Variable, axis: int, value: Variable, name: Name = None) -> Variable:
    return apply("index_add", {"X": x, "Index": index, "AddValue": value}, {"axis": axis}, name)


def _broadcast_indices(indices: Variable, over: Variable, axis: int) -> Variable:
    """Broadcasts the indices to the shape of `over`, along every axis but `axis`."""
    if rank_of(indices) != rank_of(over):
        raise ArgumentError(f"the indices need as many axes as the tensor, but got {indices.spec} for {over.spec}")
    axis = axis_of(over, axis)
    repeated = [at != axis and size == 1 for at, size in enumerate(indices.spec.shape)]
    sizes = [size_along(over, at) if is_repeated else -1 for at, is_repeated in enumerate(repeated)]
    return expand(indices, sizes) if any(repeated) else indices


def take_along_axis(arr: Variable, indices: Variable, axis: int) -> Variable:
    inputs = {"Input": arr, "Index": _broadcast_indices(indices, arr, axis)}
    return apply("take_along_axis", inputs, {"Axis": axis_of(arr, axis)})


def put_along_axis(
    arr: Variable, indices: Variable, values: NumberOrTensor, axis: int, reduce: str = "assign"
) -> Variable:
    indices = _broadcast_indices(indices, arr, axis)
    inputs = {"Input": arr, "Index": indices, "Value": expand_as(tensor_of(values, arr.dtype), indices)}
    return apply("put_along_axis", inputs, {"Axis": axis_of(arr, axis), "Reduce": reduce})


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


def tolist(x: Variable) -> list[Any]:
    return x.numpy().tolist()


reshape_, flatten_, scatter_ = in_place(reshape), in_place(flatten), in_place(scatter)
squeeze_, unsqueeze_ = in_place(squeeze), in_place(unsqueeze)
