"""`len`, `shape`, `range`, `enumerate`, `zip` and `reversed` for lengths that are known only at run time."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from oarlock.eager.tensor import VarBase
from oarlock.frontend.layers.arrays import array_length, array_read, is_array
from oarlock.frontend.layers.shapes import shape
from oarlock.frontend.to_static.builder import active, is_symbolic, require_monomorphic, translation_error
from oarlock.frontend.to_static.lists import TensorList, TrackedList
from oarlock.frontend.to_static.scalars import Int, as_variable, number_of
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable


class SymbolicSequence:
    """A sequence given by its length and an indexing function, so that a while loop can go over it."""

    def __init__(self, count: Int, item: Callable[[Int], object]) -> None:
        self.count, self.item = count, item

    def __iter__(self) -> NoReturn:
        raise translation_error(
            "a tensor decides the length of this sequence, so only a `for` statement can go over it"
        )


def _size(x: Variable, axis: int) -> Int:
    require_monomorphic(x)
    size = x.spec.shape[axis]
    return size if size >= 0 else number_of(shape(x)[axis], VarType.INT64)


def shape_of(x: Variable) -> list[Int]:
    active().reads_sizes |= not isinstance(x, VarBase)
    return TrackedList(_size(x, axis) for axis in range(len(x.spec.shape)))


def length(x: Any) -> Int:
    if isinstance(x, (TensorList, SymbolicSequence)):
        return x.count if isinstance(x, SymbolicSequence) else x.length
    if is_symbolic(x):
        return number_of(array_length(x), VarType.INT64) if is_array(x) else _size(x, 0)
    return len(x)


def has_symbolic_length(x: object) -> bool:
    return isinstance(x, (TensorList, SymbolicSequence)) or (
        is_symbolic(x) and (is_array(x) or x.spec.shape[:1] == (-1,))
    )


def as_sequence(x: Any) -> SymbolicSequence:
    if isinstance(x, SymbolicSequence):
        return x
    if isinstance(x, range):
        return SymbolicSequence(len(x), lambda i: x.start + i * x.step)
    if is_symbolic(x) and is_array(x):
        return SymbolicSequence(length(x), lambda i: array_read(x, as_variable(i, VarType.INT64)))
    indexed = x if is_symbolic(x) or isinstance(x, TrackedList) else TrackedList(x)
    return SymbolicSequence(length(indexed), indexed.__getitem__)


def range_(*bounds: Any) -> range | SymbolicSequence:
    if not any(map(is_symbolic, bounds)):
        return range(*bounds)
    bounds = tuple(number_of(each, VarType.INT64) if is_symbolic(each) else each for each in bounds)
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    if not is_symbolic(step) and step == 1:
        count, item = stop - start, lambda i: i + start
    else:
        count, item = -((start - stop) // step), lambda i: start + i * step
    return SymbolicSequence(count * (count > 0), item)


def enumerate_(iterable: Iterable[object], start: int = 0) -> Iterable[object]:
    if not has_symbolic_length(iterable):
        return enumerate(iterable, start)
    steps = as_sequence(iterable)
    return SymbolicSequence(steps.count, lambda i: (i + start, steps.item(i)))


def reversed_(sequence: Any) -> Iterable[object]:
    if not has_symbolic_length(sequence):
        return reversed([*sequence] if is_symbolic(sequence) else sequence)
    steps = as_sequence(sequence)
    return SymbolicSequence(steps.count, lambda i: steps.item(steps.count - 1 - i))


def zip_(*iterables: Iterable[object], **options: bool) -> Iterable[object]:
    if options or not any(map(has_symbolic_length, iterables)):
        return zip(*iterables, **options)
    columns = list(map(as_sequence, iterables))
    count = functools.reduce(lambda a, b: a + (b - a) * (b < a), (each.count for each in columns))
    return SymbolicSequence(count, lambda i: tuple(each.item(i) for each in columns))
