"""The functions that rewritten code calls. Each behaves like plain Python unless its condition is symbolic."""

import functools
from collections.abc import Callable, Iterable, Sized
from types import CellType
from typing import Any

from oarlock.frontend.layers.branches import select_input
from oarlock.frontend.layers.tensors import assign, cast
from oarlock.frontend.to_static.builder import active, current, is_symbolic, program_savepoint, translation_error
from oarlock.frontend.to_static.flow import Body, Condition, branch, loop
from oarlock.frontend.to_static.lists import TrackedList
from oarlock.frontend.to_static.scalars import SymbolicArray, Truth, as_number, as_variable, not_, retyped, truth
from oarlock.frontend.to_static.sequences import SymbolicSequence, as_sequence, has_symbolic_length, shape_of
from oarlock.frontend.to_static.state import Snapshot
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable

__all__ = [
    "and_", "detach_of", "for_", "holds", "if_", "listed", "not_", "numpy_of", "or_", "shape_of", "truth", "while_",
]  # fmt: skip

_MOST_UNROLLED = 1000


def if_(test: Truth, then: Body, otherwise: Body) -> Any:
    if is_symbolic(test):
        return branch(test, then, otherwise)
    return then() if test else otherwise()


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


def holds(test: Truth) -> Truth:
    """Implements `assert`. Paddle 1.8 has no assert operator, so a false test makes a select_input go out of range."""
    if not is_symbolic(test):
        return test
    checks = active().checks
    checks.cell_contents = retyped(
        select_input([as_variable(checks.cell_contents, VarType.INT64)], cast(as_number(not_(test)), "int32"))
    )
    return True


def listed(items: list[object]) -> list[object]:
    return items if current() is None else TrackedList(items)


def numpy_of(x: Any) -> object:
    return (lambda: retyped(assign(x), SymbolicArray)) if is_symbolic(x) else x.numpy


def detach_of(x: Any) -> object:
    return (lambda: retyped(assign(x), Variable)) if is_symbolic(x) else x.detach
