"""Reading and writing the elements that indices, a mask or a diagonal select."""

from collections.abc import Sequence

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend import layers
from oarlock.frontend.layers.common import apply, choice
from oarlock.ir.aliases import IntOrTensor, NumberOrTensor, ShapeOrTensor
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import (
    Name,
    axis_of,
    cast_if_needed,
    checked,
    in_place,
    rank_of,
    refill,
    size_along,
    sizes_of,
    tensor_of,
)
from oarlock.paddle.tensor._elementwise import clip
from oarlock.paddle.tensor._items import with_item
from oarlock.paddle.tensor.attribute import is_integer
from oarlock.paddle.tensor.search import where

__all__ = [
    "diagonal_scatter", "gather", "gather_nd", "index_add", "index_add_", "index_fill", "index_fill_", "index_put",
    "index_put_", "masked_fill", "masked_fill_", "put_along_axis", "put_along_axis_", "scatter", "scatter_",
    "scatter_nd", "scatter_nd_add", "select_scatter", "take", "take_along_axis",
]  # fmt: skip


def gather(x: Variable, index: Variable, axis: IntOrTensor | None = None, name: Name = None) -> Variable:
    return apply("gather", {"X": x, "Index": index}, {"axis": axis}, name)


def gather_nd(x: Variable, index: Variable, name: Name = None) -> Variable:
    return layers.gather_nd(x, index, name)


def take(x: Variable, index: Variable, mode: str = "raise", name: Name = None) -> Variable:
    """Picks elements of the flattened tensor. A position beyond it raises, wraps round or is clipped."""
    if not is_integer(index):
        raise ArgumentTypeError(f"take needs an index of integers, but got {index.spec}")
    flat = layers.reshape(x, [-1])
    size = tensor_of(size_along(flat, 0), index.dtype)
    if choice("mode", mode, "raise", "wrap", "clip") == "raise":
        index = where(index < 0, index + size, index)
    else:
        index = index % size if mode == "wrap" else clip(index, 0, size - 1)
    return gather_nd(flat, layers.unsqueeze(index, [-1]), name)


def scatter(x: Variable, index: Variable, updates: Variable, overwrite: bool = True, name: Name = None) -> Variable:
    return layers.scatter(x, index, updates, name, overwrite)


def scatter_nd_add(x: Variable, index: Variable, updates: Variable, name: Name = None) -> Variable:
    return apply("scatter_nd_add", {"X": x, "Index": index, "Updates": updates}, name=name)


def scatter_nd(index: Variable, updates: Variable, shape: ShapeOrTensor, name: Name = None) -> Variable:
    return scatter_nd_add(layers.zeros(shape, updates.dtype), index, updates, name)


def index_add(x: Variable, index: Variable, axis: int, value: Variable, name: Name = None) -> Variable:
    return apply("index_add", {"X": x, "Index": index, "AddValue": value}, {"axis": axis}, name)


def index_put(
    x: Variable, indices: Sequence[Variable], value: Variable, accumulate: bool = False, name: Name = None
) -> Variable:
    return apply("index_put", {"x": x, "indices": list(indices), "value": value}, {"accumulate": accumulate}, name)


def index_fill(x: Variable, index: Variable, axis: int, value: NumberOrTensor, name: Name = None) -> Variable:
    return with_item(x, (*[slice(None)] * axis_of(x, axis), checked(index, "index_fill")), value)


def select_scatter(x: Variable, values: Variable, axis: int, index: int, name: Name = None) -> Variable:
    """Replaces the slice at one index of an axis."""
    return with_item(x, (*[slice(None)] * axis_of(x, axis), index), values)


def masked_fill(x: Variable, mask: Variable, value: NumberOrTensor, name: Name = None) -> Variable:
    return where(cast_if_needed(mask, "bool"), tensor_of(value, checked(x, "masked_fill").dtype), x, name)


def fill_diagonal_tensor(
    x: Variable, y: Variable, offset: int = 0, dim1: int = 0, dim2: int = 1, name: Name = None
) -> Variable:
    """Replaces a diagonal. The last axis of y runs along it.

    Differs: y gets a gradient.
    """
    attrs = {"offset": offset, "dim1": axis_of(x, dim1), "dim2": axis_of(x, dim2)}
    return apply("fill_diagonal_tensor", {"X": x, "Y": layers.unsqueeze(y, [0]) if rank_of(y) == 1 else y}, attrs, name)


def diagonal_scatter(
    x: Variable, y: Variable, offset: int = 0, axis1: int = 0, axis2: int = 1, name: Name = None
) -> Variable:
    return fill_diagonal_tensor(x, y, offset, axis1, axis2, name)


def fill_diagonal_(x: Variable, value: float, offset: int = 0, wrap: bool = False, name: Name = None) -> Variable:
    """Sets a diagonal. With `wrap`, that of a tall matrix starts again after a gap of one row."""
    is_diagonal = apply(
        "fill_diagonal", {"X": layers.zeros(sizes_of(x), "bool")}, {"value": 1, "offset": offset, "wrap": wrap}
    )
    return refill(x, masked_fill(x, is_diagonal, value))


def _broadcast_across(x: Variable, like: Variable, axis: int) -> Variable:
    """Repeats x wherever it has size 1 and `like` has another, except along `axis`."""
    sizes: dict[int, IntOrTensor] = {}
    for at, (size, wanted) in enumerate(zip(x.spec.shape, like.spec.shape)):
        if at != axis and wanted != 1 and size == 1:
            sizes[at] = size_along(like, at)
        elif at != axis and wanted != 1 and size < 0:
            own, other = (tensor_of(size_along(each, at), "int32") for each in (x, like))
            sizes[at] = layers.elementwise_max(own, other)
    shape = [sizes.get(at, -1) for at in range(rank_of(x))]
    return apply("expand_v2", {"X": x}, {"shape": shape}, layer="expand") if sizes else x


def _axis_along(arr: Variable, indices: Variable, axis: int) -> int:
    if rank_of(indices) != rank_of(arr):
        raise ArgumentError(f"the indices need as many axes as the tensor, but got {indices.spec} for {arr.spec}")
    return axis_of(arr, axis)


def take_along_axis(arr: Variable, indices: Variable, axis: int, broadcast: bool = True) -> Variable:
    axis = _axis_along(arr, indices, axis)
    if broadcast:
        arr, indices = _broadcast_across(arr, indices, axis), _broadcast_across(indices, arr, axis)
    return apply("take_along_axis", {"Input": arr, "Index": indices}, {"Axis": axis})


def put_along_axis(
    arr: Variable,
    indices: Variable,
    values: NumberOrTensor,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
) -> Variable:
    axis = _axis_along(arr, indices, axis)
    indices = _broadcast_across(indices, arr, axis) if broadcast else indices
    source = tensor_of(values, arr.dtype)
    if broadcast or not isinstance(values, Variable):
        source = apply("expand_as_v2", {"X": source, "Y": indices}, {"target_shape": indices.spec.shape})
    attrs = {"Axis": axis, "Reduce": reduce, "Include_self": None if include_self else False}
    return apply("put_along_axis", {"Input": arr, "Index": indices, "Value": source}, attrs)


scatter_, index_add_, index_put_ = in_place(scatter), in_place(index_add), in_place(index_put)
index_fill_, masked_fill_, put_along_axis_ = in_place(index_fill), in_place(masked_fill), in_place(put_along_axis)
fill_diagonal_tensor_ = in_place(fill_diagonal_tensor)
