"""Lengths and shapes that only a run will know, and the sequences that have such a length."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

from oarlock.eager.tensor import VarBase
from oarlock.frontend.layers.arrays import array_length, array_read, is_array
from oarlock.frontend.layers.shapes import shape
from oarlock.frontend.to_static.builder import current, is_symbolic, refusal, require_unmixed
from oarlock.frontend.to_static.lists import Listed, TensorList
from oarlock.frontend.to_static.scalars import as_dtyped, marked, number_of
from oarlock.ir.types import VarType


class Steps:
    """A sequence that a loop must read by position."""

    def __init__(self, count: Any, item: Callable[[Any], Any]) -> None:
        self.count, self.item = count, item

    def __iter__(self) -> Iterator[Any]:
        raise refusal("a tensor decides the length of this sequence, so only a `for` statement can go over it")


def _size(x: Any, axis: int) -> Any:
    require_unmixed(x)
    size = x.spec.shape[axis]
    return size if size >= 0 else number_of(shape(x)[axis], VarType.INT64)


def shape_of(x: Any) -> Any:
    if not is_symbolic(x):
        return x.shape
    current().reads_sizes |= not isinstance(x, VarBase)
    return Listed(_size(x, axis) for axis in range(len(x.spec.shape)))


def length(x: Any) -> Any:
    if isinstance(x, (TensorList, Steps)):
        return x.count if isinstance(x, Steps) else x.length
    if is_symbolic(x):
        return marked(array_length(x)) if is_array(x) else _size(x, 0)
    return len(x)


def is_open_ended(x: Any) -> bool:
    return isinstance(x, (TensorList, Steps)) or (is_symbolic(x) and (is_array(x) or x.spec.shape[0] < 0))


def steps_of(x: Any) -> Steps:
    if isinstance(x, Steps):
        return x
    if isinstance(x, range):
        return Steps(len(x), lambda i: x.start + i * x.step)
    if is_symbolic(x) and is_array(x):
        return Steps(length(x), lambda i: array_read(x, as_dtyped(i, VarType.INT64)))
    indexed = x if is_symbolic(x) or isinstance(x, Listed) else Listed(x)
    return Steps(length(indexed), indexed.__getitem__)


def range_(*bounds: Any) -> Any:
    if not any(map(is_symbolic, bounds)):
        return range(*bounds)
    bounds = tuple(number_of(each, VarType.INT64) if is_symbolic(each) else each for each in bounds)
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    if not is_symbolic(step) and step == 1:
        count, item = stop - start, lambda i: i + start
    else:
        count, item = -((start - stop) // step), lambda i: start + i * step
    return Steps(count * (count > 0), item)


def enumerate_(iterable: Any, start: Any = 0) -> Any:
    if not is_open_ended(iterable):
        return enumerate(iterable, start)
    steps = steps_of(iterable)
    return Steps(steps.count, lambda i: (i + start, steps.item(i)))


def reversed_(sequence: Any) -> Any:
    if not is_open_ended(sequence):
        return reversed([*sequence] if is_symbolic(sequence) else sequence)
    steps = steps_of(sequence)
    return Steps(steps.count, lambda i: steps.item(steps.count - 1 - i))


def zip_(*iterables: Any, **options: Any) -> Any:
    if options or not any(map(is_open_ended, iterables)):
        return zip(*iterables, **options)
    columns = list(map(steps_of, iterables))
    count = functools.reduce(lambda a, b: a + (b - a) * (b < a), (each.count for each in columns))
    return Steps(count, lambda i: tuple(each.item(i) for each in columns))
