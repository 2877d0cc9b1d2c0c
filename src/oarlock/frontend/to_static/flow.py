"""Builds conditional blocks and while loops from Python bodies whose condition is a tensor."""

import contextlib
import dis
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

from oarlock.errors import OarlockError, is_internal
from oarlock.frontend.layers.bodies import append_with_body, static_block
from oarlock.frontend.layers.branches import select_input
from oarlock.frontend.layers.tensors import assign, cast
from oarlock.frontend.to_static.builder import (
    active,
    explain_unbound,
    is_symbolic,
    last_site,
    program_savepoint,
    translation_error,
)
from oarlock.frontend.to_static.lists import TrackedList
from oarlock.frontend.to_static.scalars import Truth, as_number, as_variable, not_, retyped, truth
from oarlock.frontend.to_static.state import Attributes, Container, Contents, Snapshot
from oarlock.frontend.to_static.templates import (
    MISSING,
    Conflict,
    Placeholder,
    instantiate,
    is_same,
    leaves,
    merge_values,
    store,
)
from oarlock.ir.block import Block
from oarlock.ir.nesting import building_in, new_body
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable

Body = Callable[[], object]
Condition = Callable[[], Truth]
Changes = Mapping[Container, Contents]
Slot = tuple[Container, Hashable]

_MOST_TRIALS = 50


class _Raised(Exception):
    """An arm of a branch ended in the user's own `raise`, or a false `assert`, which nothing would catch."""


def _is_deliberate(error: BaseException) -> bool:
    trace = error.__traceback__
    while trace is not None and trace.tb_next is not None:
        trace = trace.tb_next
    if trace is None or is_internal((code := trace.tb_frame.f_code).co_filename):
        return False
    return dis.opname[code.co_code[trace.tb_lasti]] == "RAISE_VARARGS"


@contextlib.contextmanager
def _body(may_raise: bool = False) -> Iterator[Block]:
    translation = active()
    translation.depth += 1
    try:
        with building_in(new_body(static_block())) as body:
            yield body
    except (OarlockError, NameError) as error:
        translation.failure = error
        raise
    except Exception as error:
        if isinstance(error, AttributeError):
            explain_unbound(error)
        if may_raise and not translation.handlers and _is_deliberate(error):
            raise _Raised from error
        cause = f"{error!r} is raised in code that a tensor may or may not choose"
        raise translation_error(cause, "A program can check a tensor with `assert`.", site=last_site(error)) from error
    finally:
        translation.depth -= 1


def _resized(outcomes: Sequence[Changes], before: Changes) -> list[Container]:
    """The lists whose length differs by path."""
    found = []
    for container in dict.fromkeys(container for changes in outcomes for container in changes):
        sides = [changes.get(container, before[container]) for changes in outcomes]
        is_promoted = isinstance(container.target, TrackedList) and "promoted" in sides[0]
        differs = is_promoted or type(container) is Container or any(side.keys() != sides[0].keys() for side in sides)
        if differs and not isinstance(container, Attributes):
            if not isinstance(container.target, TrackedList):
                advice = "Only a list that the translated code makes can grow or shrink."
                raise translation_error(f"a tensor decides what '{container.name}' contains", advice)
            found.append(container)
    return found


def _element_templates(changes: Changes, templates: dict[Container, list[object]]) -> None:
    for container in changes:
        if isinstance(container.target, TrackedList):
            templates.setdefault(container, []).append(container.target.element_template())


def _slots(outcomes: Sequence[Changes], before: Changes) -> list[Slot]:
    keys = {
        container: [changes.get(container, before[container]) for changes in outcomes]
        for each in outcomes
        for container in each
    }
    return list(dict.fromkeys((container, key) for container, sides in keys.items() for side in sides for key in side))


def _at(values: Changes, slot: Slot) -> object:
    return values[slot[0]].get(slot[1], MISSING)


def _join(slot: Slot, a: object, b: object, outcomes: Sequence[Changes]) -> object:
    container, key = slot
    template = merge_values(a, b, {id(each.target) for changes in outcomes for each in changes})
    if (a is MISSING or b is MISSING or isinstance(template, Conflict)) and isinstance(container, Attributes):
        active().optional.add((id(container.target), key))
    if isinstance(template, Conflict) and not container.can_unbind(key):
        raise template.error(container.name_of(key))
    return template


def _write(templates: Mapping[Slot, object], variables: Sequence[Variable], base: Changes) -> None:
    contents, remaining = {container: dict(base[container]) for container, _ in templates}, iter(variables)
    for (container, key), template in templates.items():
        contents[container][key] = instantiate(template, remaining)
    for container, each in contents.items():
        container.write(each)


def _parts(templates: Mapping[Slot, object], values: Changes) -> list[tuple[Placeholder, object]]:
    return [part for slot, template in templates.items() for part in leaves(template, _at(values, slot))]


def holds(test: Truth) -> Truth:
    """Implements `assert`. Paddle 1.8 has no assert operator, so a false test makes a select_input go out of range."""
    if not is_symbolic(test):
        return test
    checks = active().checks
    checks.cell_contents = retyped(
        select_input([as_variable(checks.cell_contents, VarType.INT64)], cast(as_number(not_(test)), "int32"))
    )
    return True


def if_(test: Truth, then: Body, otherwise: Body) -> Any:
    if is_symbolic(test):
        return branch(test, then, otherwise)
    return then() if test else otherwise()


def branch(test: Variable, then: Body, otherwise: Body) -> object:
    """Builds both arms from the same Python state, then rebinds what they changed to the values of the arm taken.

    An arm that raises becomes an assertion that the other one is taken.
    """
    state, rewind = Snapshot(then, otherwise, active().checks), program_savepoint()
    bodies, results, outcomes = [], [], []
    elements: dict[Container, list[object]] = {}
    # Taken first, because a body may overwrite the condition.
    conditions, mask = (assign(test), not_(test)), cast(test, "int32")
    for function in (then, otherwise):
        try:
            with _body(may_raise=True) as body:
                results.append(function())
                outcomes.append(state.changes())
                _element_templates(outcomes[-1], elements)
        except _Raised:
            state.restore()
            rewind()
            holds(not_(test) if function is then else truth(test))
            return otherwise() if function is then else then()
        bodies.append(body)
        state.restore()
    if lists := _resized(outcomes, state.before):
        rewind()
        for container in lists:
            container.target.to_tensor_list(*elements[container])
        return branch(test, then, otherwise)

    sides = true, false = [{**state.before, **changes} for changes in outcomes]
    slots = _slots(outcomes, state.before)
    templates = {slot: _join(slot, _at(true, slot), _at(false, slot), outcomes) for slot in slots}
    result = merge_values(results[0], results[1], {id(container.target) for container, _ in slots})
    if isinstance(result, Conflict):
        raise result.error("")
    parts = [[*leaves(result, value), *_parts(templates, side)] for value, side in zip(results, sides)]
    targets = [[template.declared() for template, _ in each] for each in parts]
    for condition, body, own, written in zip(conditions, bodies, parts, targets):
        with building_in(body):
            store(own, written)
        append_with_body("conditional_block", {"Cond": [condition]}, {"is_scalar_condition": True}, body)

    merged = (template.applied_to(select_input(pair[::-1], mask)) for (template, _), *pair in zip(parts[0], *targets))
    value = instantiate(result, merged)
    _write(templates, list(merged), sides[0])
    return value


def loop(going: bool | Variable, step: Condition, *reached: object) -> None:
    """Builds a while loop. `step` runs one iteration and returns the next condition.

    It may change only the Python values that are reachable from `reached`. The body is rebuilt until the templates of
    the loop-carried values are the same at its start and its end.
    """
    state = Snapshot(*reached, active().checks)
    templates: dict[Slot, object] = {}
    for _ in range(_MOST_TRIALS):
        rewind, lists_before = program_savepoint(), state.element_templates()
        parts = _parts(templates, state.before)
        carried = [template.declared() for template, _ in parts]
        store(parts, carried)
        _write(templates, carried, state.before)
        condition = assign(as_number(going))
        elements: dict[Container, list[object]] = {}
        with _body() as body:
            again, changes = step(), state.changes()
            _element_templates(changes, elements)
        after = {**state.before, **changes}
        state.restore()
        if lists := _resized([changes, {}], state.before):
            rewind()
            for container in lists:
                container.target.to_tensor_list(*elements[container])
            return loop(going, step, *reached)

        old = {slot: _at(state.before, slot) for slot in _slots([changes, {}], state.before)} | templates
        new = {slot: _join(slot, template, _at(after, slot), [changes]) for slot, template in old.items()}
        if (
            all(is_same(old[slot], template) for slot, template in new.items())
            and lists_before == state.element_templates()
        ):
            with building_in(body):
                next_condition = assign(as_number(again))
                store(_parts(templates, after), carried)
                assign(next_condition, condition)
            append_with_body("while", {"Condition": condition}, {"is_test": False}, body)
            return _write(templates, carried, state.before)
        templates = new
        rewind()
    raise translation_error("the values of this loop's variables keep changing in kind")
