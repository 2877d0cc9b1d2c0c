"""The functions that rewritten code calls. Each behaves like plain Python unless its condition is symbolic."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sized
from types import CellType
from typing import Any

from oarlock.frontend.layers.shapes import reshape
from oarlock.frontend.layers.tensors import assign
from oarlock.frontend.places import default_place
from oarlock.frontend.to_static.builder import active, current, is_symbolic, program_savepoint, translation_error
from oarlock.frontend.to_static.flow import Body, Condition, holds, if_, loop
from oarlock.frontend.to_static.lists import TrackedList
from oarlock.frontend.to_static.numeric import equal, is_in, not_equal
from oarlock.frontend.to_static.scalars import SymbolicArray, Truth, not_, number_of, python_dtype, retyped, truth
from oarlock.frontend.to_static.sequences import SymbolicSequence, as_sequence, has_symbolic_length, shape_of
from oarlock.frontend.to_static.state import Snapshot
from oarlock.ir.variable import Variable

__all__ = [
    "and_", "attribute", "catching", "comprehension", "equal", "for_", "holds", "if_", "is_in", "listed", "not_",
    "not_equal", "or_", "truth", "while_",
]  # fmt: skip

_MOST_UNROLLED = 1000


def and_(first: object, second: Body) -> Any:
    return if_(truth(first), second, lambda: first)


def or_(first: object, second: Body) -> Any:
    return if_(truth(first), lambda: first, second)


def _never() -> bool:
    return False


def _nothing() -> None:
    return None


def while_(test: Condition, body: Body, stopped: Body = _never) -> None:
    def step() -> Truth:
        body()
        return and_(not_(stopped()), test)

    going = test()
    while going is True:
        going = step()
    if is_symbolic(going):
        loop(going, step, test, body)


def _by_position(steps: SymbolicSequence, start: int, body: Callable[[object], None], stopped: Body) -> None:
    position = CellType(start)

    def goes_on() -> Truth:
        return and_(not_(stopped()), lambda: truth(position.cell_contents < steps.count))

    def step() -> Truth:
        body(steps.item(position.cell_contents))
        position.cell_contents += 1
        return goes_on()

    loop(goes_on(), step, body, position)


def for_(iterable: Iterable[object], body: Callable[[object], None], stopped: Body = _never) -> None:
    if has_symbolic_length(iterable):
        return _by_position(as_sequence(iterable), 0, body, stopped)
    guarded = 0
    for position, item in enumerate(iterable):
        if is_symbolic(stopped()):
            guarded += 1
            if guarded == 1 and isinstance(iterable, range) and _try_as_loop(iterable, position, body, stopped):
                break
            if guarded > _MOST_UNROLLED and not isinstance(iterable, Sized):
                raise translation_error("only a tensor ends this loop over an iterator", "Use `while` or `range`.")
            if_(not_(stopped()), functools.partial(body, item), _nothing)
        else:
            body(item)
        if stopped() is True:
            break
    return None


def _try_as_loop(items: range, start: int, body: Callable[[object], None], stopped: Body) -> bool:
    """Tries to build the remaining iterations as one loop. It fails if the body needs its counter as a Python int."""
    translation = active()
    state, rewind, failure = Snapshot(body, translation.checks), program_savepoint(), translation.failure
    try:
        _by_position(as_sequence(items), start, body, stopped)
    except Exception:
        state.restore()
        rewind()
        translation.failure = failure
        return False
    return True


def listed(items: list[object]) -> list[object]:
    return items if current() is None else TrackedList(items)


def comprehension(iterable: Iterable[object], over: Callable[[Iterable[object]], Any]) -> Any:
    """Applies a comprehension to its first iterable. If a tensor decides that one's length, it becomes a loop."""
    if not has_symbolic_length(iterable):
        return over(iterable)
    results = TrackedList()
    for_(iterable, functools.partial(_extend, results, over))
    return results


def _extend(results: list[object], over: Callable[[Iterable[object]], Any], item: object) -> None:
    results.extend(over([item]))


@contextlib.contextmanager
def catching() -> Iterator[None]:
    """Surrounds the body of a `try` that has handlers."""
    if (translation := current()) is None:
        yield
        return
    translation.handlers += 1
    try:
        yield
    finally:
        translation.handlers -= 1


def attribute(x: Any, name: str) -> object:
    """Reads one of the attributes that an eager tensor has and a Variable lacks, or means something else by."""
    return _EAGER_ATTRIBUTES[name](x) if is_symbolic(x) else getattr(x, name)


def _tolist(x: Variable) -> object:
    convert: Callable[..., object] = _tolist if len(x.spec.shape) > 1 else _item
    if has_symbolic_length(x):
        return comprehension(x, lambda rows: [convert(row) for row in rows])
    return TrackedList(map(convert, x)) if x.spec.shape else _item(x)


def _item(x: Variable, *position: int) -> object:
    element = reshape(x, [-1])[position[0]] if len(position) == 1 else x[position] if position else x
    return number_of(element, python_dtype(x.dtype))


_EAGER_ATTRIBUTES: dict[str, Callable[[Variable], object]] = {
    "cpu": lambda x: lambda: x,
    "cuda": lambda x: lambda *args, **kwargs: x,
    "detach": lambda x: lambda: retyped(assign(x), Variable),
    "item": lambda x: functools.partial(_item, x),
    "numpy": lambda x: lambda: retyped(assign(x), SymbolicArray),
    "place": lambda x: default_place(),
    "shape": shape_of,
    "size": lambda x: math.prod(shape_of(x)),
    "tolist": lambda x: functools.partial(_tolist, x),
}
