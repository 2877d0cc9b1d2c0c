"""2.x's `x[...]`, which adds None, lists, masks and tensors of positions to fluid's; and `x[...] = value`."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.frontend import layers
from oarlock.ir.aliases import ArrayLike, IntOrTensor
from oarlock.ir.dispatch import call, current_builder
from oarlock.ir.indexing import bounds_of, index
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import broadcast_together, cast_if_needed, overwrite, rank_of, size_along, tensor_of
from oarlock.paddle.tensor.creation import to_tensor
from oarlock.paddle.tensor.manipulation import expand_as, gather
from oarlock.paddle.tensor.search import where

_TO_THE_END = 2**31 - 1
_NO_POSITIONS = (list, tuple, slice, Variable)  # a list that holds one is read as a tuple


def get_item(x: Variable, item: object) -> Variable:
    if type(item) is int or type(item) is slice:
        return index(x, item)
    parts = _parts(x, item)
    arrays = [at for at, part in enumerate(parts) if _is_array(part)]
    if not arrays:
        return _basic_index(x, parts)
    if _all_positions(parts):
        return layers.gather_nd(x, _coordinates(x, parts))
    at = arrays[0]
    if len(arrays) > 1 or rank_of(parts[at]) > 1 or not all(isinstance(part, (slice, Variable)) for part in parts):
        raise UnsupportedError("beside slices, an index may hold only one list or tensor, of one axis")
    rest = _basic_index(x, [slice(None) if place == at else part for place, part in enumerate(parts)])
    axis = sum(isinstance(part, slice) for part in parts[:at])
    chosen = layers.where(parts[at]) if parts[at].dtype == VarType.BOOL else _non_negative(parts[at], x, at)
    return gather(rest, chosen, axis)


def set_item(x: Variable, item: object, value: ArrayLike | Variable) -> None:
    if item is False or item is np.False_:
        return
    parts = _parts(x, item)
    if isinstance(value, numbers.Real):
        value = tensor_of(value, x.dtype)
    value = cast_if_needed(value, x.dtype) if isinstance(value, Variable) else to_tensor(value, x.dtype)
    if not any(map(_is_array, parts)):
        inputs, attrs = {"Input": x, "ValueTensor": value}, _bounds(parts) | {"dtype": x.dtype}
        if not current_builder().is_eager:
            call("set_value", inputs, attrs, out={"Out": x})
            x.stop_gradient = x.stop_gradient and value.stop_gradient
            return
        result = call("set_value", inputs, attrs)
    elif _all_positions(parts):
        result = _scattered(x, _coordinates(x, parts), value)
    else:
        raise UnsupportedError("in an assignment, lists and tensors of positions cannot follow a slice")
    overwrite(x, result)


def _parts(x: Variable, item: Any) -> list[Any]:
    """Normalizes an index: lists and arrays become tensors, `...` becomes slices, and trailing `:` are dropped."""
    is_nested = isinstance(item, list) and any(isinstance(each, _NO_POSITIONS) for each in item)
    parts = [_part(each) for each in (item if isinstance(item, tuple) or is_nested else (item,))]
    used = sum(rank_of(part) if _is_mask(part) else part is not None and part is not Ellipsis for part in parts)
    if used > rank_of(x):
        raise ArgumentError(f"'{x.name}' has {rank_of(x)} axes, but got {used} indices")
    for at, part in enumerate(parts):
        if part is Ellipsis:
            parts[at : at + 1] = [slice(None)] * (rank_of(x) - used)
            break
    while parts and isinstance(parts[-1], slice) and parts[-1].start is parts[-1].stop is parts[-1].step is None:
        parts.pop()
    return parts


def _part(part: object) -> object:
    if isinstance(part, (bool, np.bool_)):
        if not part:
            raise UnsupportedError("an index cannot be False")
        return None
    if isinstance(part, np.ndarray) and part.shape in ((), (1,)) and part.dtype.kind in "iu":
        return part.item()
    if not isinstance(part, (list, tuple, np.ndarray)):
        return part
    made: Any = to_tensor(part)
    made._is_listed = True
    return made


def _is_mask(part: object) -> bool:
    return isinstance(part, Variable) and part.dtype == VarType.BOOL


def _is_array(part: object) -> bool:
    """Whether the part is an advanced index. A tensor of one integer is a plain integer, unless it came from a list."""
    return isinstance(part, Variable) and (part.spec.shape != (1,) or _is_mask(part) or hasattr(part, "_is_listed"))


def _all_positions(parts: Sequence[object]) -> bool:
    """Whether the index has no slice and no None, so that its parts address the leading axes."""
    return not any(part is None or isinstance(part, slice) for part in parts)


def _basic_index(x: Variable, parts: Sequence[object]) -> Variable:
    real = [part for part in parts if part is not None]
    out = index(x, tuple(real))
    kept = [part for part in parts if part is None or isinstance(part, slice)]
    added = [axis for axis, part in enumerate(kept) if part is None]
    if len(real) == rank_of(x) and len(added) == len(kept):  # a single number already has one axis
        added = added[1:]
    return layers.unsqueeze(out, added) if added else out


def _non_negative(positions: IntOrTensor, x: Variable, axis: int) -> Variable:
    positions = tensor_of(positions, "int64")
    return where(positions < 0, positions + tensor_of(size_along(x, axis), "int64"), positions)


def _coordinates(x: Variable, parts: list[Any]) -> Variable:
    """Stacks the indices into coordinates for `gather_nd`, along a new last axis."""
    columns: list[Variable] = []
    for part in parts:
        if not _is_mask(part):
            columns.append(_non_negative(part, x, len(columns)))
            continue
        if not part.spec.admits(x.spec.shape[len(columns) :][: rank_of(part)]):
            raise ArgumentError(f"a mask that is {part.spec} does not fit '{x.name}', which is {x.spec}")
        columns += layers.unstack(layers.where(part), 1)
    return layers.stack(broadcast_together(*columns) if len(parts) > 1 else columns, -1)


def _scattered(x: Variable, coordinates: Variable, value: Variable) -> Variable:
    """Returns `x` with `value` written at the coordinates, which are first converted to flat positions."""
    flat = layers.reshape(x, [-1])
    shape = [size_along(x, axis) for axis in range(rank_of(x))]
    places = layers.gather_nd(layers.reshape(layers.range(0, layers.size(x), 1, "int64"), shape), coordinates)
    updates = layers.reshape(expand_as(value, places), [-1])
    return layers.reshape(layers.scatter(flat, layers.reshape(places, [-1]), updates), shape)


def _bounds(parts: list[Any]) -> dict[str, list[Any]]:
    attrs: dict[str, list[Any]] = {
        name: [] for name in ("axes", "starts", "ends", "steps", "decrease_axes", "none_axes")
    }
    for part in parts:
        axis = len(attrs["axes"])
        if part is None:
            attrs["none_axes"].append(axis)
            continue
        if isinstance(part, slice):
            bounds = bounds_of(part)
        else:
            bounds = part, _TO_THE_END if isinstance(part, numbers.Real) and part == -1 else part + 1, 1
            attrs["decrease_axes"].append(axis)
        for name, bound in zip(("axes", "starts", "ends", "steps"), (axis, *bounds)):
            attrs[name].append(bound)
    return attrs
