"""2.x's `x[...]`, which adds None, lists, masks and tensors of positions to fluid's; and `x[...] = value`.

Integers, slices and None are applied first. The lists and tensors then pick from what is left, as in NumPy.
"""

import math
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError, OutOfRangeError
from oarlock.frontend import layers
from oarlock.ir.aliases import ArrayLike
from oarlock.ir.dialect import dialect
from oarlock.ir.dispatch import call, current_builder
from oarlock.ir.indexing import bounds_of, index
from oarlock.ir.schema import ZERO_DIM
from oarlock.ir.types import INEXACT, VarType
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import broadcast_together, overwrite, rank_of, size_along, sizes_of, tensor_of
from oarlock.paddle._windows import windowed
from oarlock.paddle.tensor.creation import to_tensor
from oarlock.paddle.tensor.search import where

_TO_THE_END = 2**31 - 1
_ALL = slice(None)
_NO_POSITIONS = (list, tuple, slice, Variable)  # 2.4 reads a list that holds one as a tuple


class _Picks(NamedTuple):
    """A list, mask or tensor of positions in an index."""

    tensor: Variable

    @property
    def is_mask(self) -> bool:
        return self.tensor.dtype == VarType.BOOL

    @property
    def axes(self) -> int:
        """How many axes it addresses. A 0-D mask addresses a new one."""
        return rank_of(self.tensor) if self.is_mask else 1


class _Selection(NamedTuple):
    """Positions along some axes of a tensor. They broadcast together."""

    axes: list[int]
    positions: list[Variable]

    @property
    def place(self) -> int:
        """Where the positions' axes go in the result: where they were if they were adjacent, and otherwise first."""
        return self.axes[0] if self.axes[-1] - self.axes[0] < len(self.axes) else 0

    def order(self, x: Variable) -> list[int]:
        """The axes of x, with those that are addressed first."""
        return [*self.axes, *(axis for axis in range(rank_of(x)) if axis not in self.axes)]

    def coordinates(self) -> Variable:
        return layers.stack(broadcast_together(*self.positions) if self.positions[1:] else self.positions, -1)


def get_item(x: Variable, item: object) -> Variable:
    if type(item) is int or type(item) is slice:
        return windowed(x, lambda base: index(base, item))
    parts = _parts(x, item)
    if not _has_picks(parts):
        return windowed(x, lambda base: _basic_index(base, parts))
    rest = _basic_index(x, _without_picks(parts))
    selection = _selection(rest, parts)
    if len(selection.axes) == 1 == rank_of(selection.positions[0]):
        return call("gather", {"X": rest, "Index": selection.positions[0]}, {"axis": selection.axes[0]})
    coordinates = selection.coordinates()
    out = layers.gather_nd(_permuted(rest, selection.order(rest)), coordinates)
    return _exchanged(out, rank_of(coordinates) - 1, selection.place)


def set_item(x: Variable, item: object, value: ArrayLike | Variable) -> None:
    parts, value = _parts(x, item), _value_for(x, value)
    if current_builder().is_eager or _has_picks(parts):
        overwrite(x, _written(x, parts, value))
    else:
        _set_slice(x, parts, value, out=x)
        x.stop_gradient = x.stop_gradient and value.stop_gradient


def with_item(x: Variable, item: object, value: ArrayLike | Variable) -> Variable:
    """Returns what x would be after `x[item] = value`."""
    return _written(x, _parts(x, item), _value_for(x, value))


def _parts(x: Variable, item: Any) -> list[Any]:
    """Normalizes an index: advanced parts become `_Picks`, `...` becomes slices, and trailing `:` are dropped."""
    is_tuple = isinstance(item, tuple) or (isinstance(item, list) and _stands_for_tuple(item))
    parts = [_part(each) for each in (item if is_tuple else (item,))]
    used = sum(part.axes if type(part) is _Picks else part is not None and part is not Ellipsis for part in parts)
    if used > rank_of(x):
        raise OutOfRangeError(f"'{x.name}' has {rank_of(x)} axes, but got {used} indices")
    for at, part in enumerate(parts):
        if part is Ellipsis:
            parts[at : at + 1] = [_ALL] * (rank_of(x) - used)
            break
    while parts and isinstance(parts[-1], slice) and parts[-1].start is parts[-1].stop is parts[-1].step is None:
        parts.pop()
    return parts


def _stands_for_tuple(item: list[object]) -> bool:
    return any(isinstance(each, slice if dialect().has_zero_dim else _NO_POSITIONS) for each in item)


def _part(part: object) -> object:
    """A tensor or an array of one integer is a plain integer if it has a scalar's shape in the release."""
    if type(part) is int or type(part) is slice or part is None:
        return part
    scalar_shapes = [()] if dialect().has_zero_dim else [(), (1,)]
    if isinstance(part, (bool, np.bool_)):
        return _Picks(
            call("fill_constant", {}, {"shape": [], "dtype": VarType.BOOL, "value": int(part), ZERO_DIM: True})
        )
    if isinstance(part, np.ndarray) and part.shape in scalar_shapes and part.dtype.kind in "iu":
        return part.item()
    if isinstance(part, (list, tuple, range, np.ndarray)):
        tensor = to_tensor(list(part) if isinstance(part, range) else part, None if len(part) else "int64")
    elif isinstance(part, Variable) and (part.dtype == VarType.BOOL or part.spec.shape not in scalar_shapes):
        tensor = part
    else:
        return part
    if tensor.dtype in INEXACT:
        raise ArgumentTypeError(f"an index must hold integers or booleans, but got {tensor.spec}")
    return _Picks(tensor)


def _has_picks(parts: Sequence[object]) -> bool:
    return _Picks in map(type, parts)


def _without_picks(parts: Sequence[object]) -> list[object]:
    """The index with a whole axis in place of each that is picked from."""
    basic: list[object] = []
    for part in parts:
        basic += [part] if type(part) is not _Picks else [_ALL] * part.axes if part.axes else [None]
    return basic


def _basic_index(x: Variable, parts: Sequence[object]) -> Variable:
    real = [part for part in parts if part is not None]
    out = index(x, tuple(real))
    kept = [part for part in parts if part is None or isinstance(part, slice)]
    added = [axis for axis, part in enumerate(kept) if part is None]
    if len(added) == len(kept) and len(real) == rank_of(x) and rank_of(out):  # before 2.5 a scalar has one axis
        added = added[1:]
    return layers.unsqueeze(out, added) if added else out


def _selection(rest: Variable, parts: Sequence[object]) -> _Selection:
    """What the index picks from `rest`, which its other parts have left."""
    selection, axis = _Selection([], []), 0
    for part in parts:
        if type(part) is not _Picks:
            axis += part is None or isinstance(part, slice)
            continue
        columns = _true_positions(part.tensor, rest, axis) if part.is_mask else [_non_negative(part.tensor, rest, axis)]
        selection.axes.extend(range(axis, axis + len(columns)))
        selection.positions.extend(columns)
        axis += len(columns)
    return selection


def _true_positions(mask: Variable, x: Variable, axis: int) -> list[Variable]:
    if not mask.spec.admits(x.spec.shape[axis:][: rank_of(mask)]):
        raise ArgumentError(f"a mask that is {mask.spec} does not fit '{x.name}', which is {x.spec}")
    return layers.unstack(layers.where(mask if rank_of(mask) else layers.unsqueeze(mask, [0])), 1)


def _non_negative(positions: Variable, x: Variable, axis: int) -> Variable:
    positions = tensor_of(positions, "int64")
    return where(positions < 0, positions + tensor_of(size_along(x, axis), "int64"), positions)


def _permuted(x: Variable, order: list[int]) -> Variable:
    return x if order == sorted(order) else layers.transpose(x, order)


def _exchanged(x: Variable, first: int, second: int) -> Variable:
    """Swaps the `first` leading axes with the `second` that follow them."""
    return _permuted(x, [*range(first, first + second), *range(first), *range(first + second, rank_of(x))])


def _value_for(x: Variable, value: ArrayLike | Variable) -> Variable:
    return tensor_of(value, x.dtype) if isinstance(value, (numbers.Real, Variable)) else to_tensor(value, x.dtype)


def _written(x: Variable, parts: list[Any], value: Variable) -> Variable:
    if not _has_picks(parts):
        return _set_slice(x, parts, value)
    mask = parts[0].tensor if len(parts) == 1 and parts[0].is_mask else None
    # As in 2.6, a value may also line up with the whole tensor instead of with the chosen elements.
    if mask is not None and mask.spec.shape == x.spec.shape and (_is_single(value) or rank_of(value) == rank_of(x) > 1):
        return where(mask, _with_rank(value, rank_of(x)), x)
    basic = _without_picks(parts)
    rest = _basic_index(x, basic)
    written = _scattered(rest, _selection(rest, parts), value)
    return written if rest is x else _set_slice(x, basic, written)


def _is_single(value: Variable) -> bool:
    return all(size == 1 for size in value.spec.shape)


def _with_rank(value: Variable, rank: int) -> Variable:
    """Adds or drops leading axes of size 1."""
    extra = rank_of(value) - rank
    if extra > 0 and math.prod(value.spec.shape[:extra]) not in (1, -1):
        raise ArgumentError(f"a value that is {value.spec} does not fit a part with {rank} axes")
    if extra > 0:
        return layers.squeeze(value, range(extra))
    return layers.unsqueeze(value, list(range(-extra))) if extra else value


def _scattered(x: Variable, selection: _Selection, value: Variable) -> Variable:
    """Returns x with `value` at the selected places. Merging the addressed axes makes each place a row."""
    order, depth = selection.order(x), len(selection.axes)
    front = _permuted(x, order)
    sizes = sizes_of(front)
    rows = _merged(front, depth)
    numbered = layers.reshape(layers.range(0, size_along(rows, 0), 1, "int64"), sizes[:depth])
    places = layers.gather_nd(numbered, selection.coordinates())
    count = rank_of(places)
    value = _exchanged(_with_rank(value, count + len(sizes) - depth), selection.place, count)
    spread = call("expand_v2", {"X": value}, {"shape": [*sizes_of(places), *sizes[depth:]]})
    out = layers.scatter(rows, _merged(places, count), _merged(spread, count))
    return _permuted(layers.reshape(out, sizes), [order.index(axis) for axis in range(len(order))])


def _merged(x: Variable, count: int) -> Variable:
    """Makes one axis of the leading ones."""
    return call("flatten_contiguous_range", {"X": x}, {"start_axis": 0, "stop_axis": count - 1}) if count > 1 else x


def _set_slice(x: Variable, parts: list[Any], value: Variable, out: Variable | None = None) -> Variable:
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
    return call("set_value", {"Input": x, "ValueTensor": value}, {**attrs, "dtype": x.dtype}, out={"Out": out})
