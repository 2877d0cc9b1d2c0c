"""Builds the branches and loops that a tensor decides."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from oarlock.errors import OarlockError
from oarlock.frontend.layers.bodies import append_with_body, static_block
from oarlock.frontend.layers.branches import select_input
from oarlock.frontend.layers.tensors import assign, cast
from oarlock.frontend.to_static.builder import current, last_site, refusal, rewinder
from oarlock.frontend.to_static.forms import MISSING, Conflict, instance, is_same, joined, leaves, store
from oarlock.frontend.to_static.lists import Listed
from oarlock.frontend.to_static.scalars import as_number, not_
from oarlock.frontend.to_static.state import Attributes, Cell, Contents, Holder, Snapshot
from oarlock.ir.block import Block
from oarlock.ir.nesting import building_in, new_body
from oarlock.ir.variable import Variable

Body = Callable[[], Any]
Changes = Mapping[Holder, Contents]
Slot = tuple[Holder, Any]

_MOST_TRIALS = 50


@contextlib.contextmanager
def _body() -> Iterator[Block]:
    translation = current()
    translation.depth += 1
    try:
        with building_in(new_body(static_block())) as body:
            yield body
    except (OarlockError, NameError) as error:
        translation.failure = error
        raise
    except Exception as error:
        cause = f"{error!r} is raised in code that a tensor may or may not choose"
        raise refusal(cause, "A program can check a tensor with `assert`.", site=last_site(error)) from error
    finally:
        translation.depth -= 1


def _resized(outcomes: Sequence[Changes], before: Changes) -> list[Holder]:
    """The lists whose length differs by path."""
    found = []
    for holder in dict.fromkeys(holder for changes in outcomes for holder in changes):
        sides = [changes.get(holder, before[holder]) for changes in outcomes]
        is_promoted = isinstance(holder.target, Listed) and "promoted" in sides[0]
        differs = is_promoted or type(holder) is Holder or any(side.keys() != sides[0].keys() for side in sides)
        if differs and not isinstance(holder, Attributes):
            if not isinstance(holder.target, Listed):
                advice = "Only a list that the translated code makes can grow or shrink."
                raise refusal(f"a tensor decides what '{holder.name}' contains", advice)
            found.append(holder)
    return found


def _element_forms(changes: Changes, forms: dict[Holder, list[Any]]) -> None:
    for holder in changes:
        if isinstance(holder.target, Listed):
            forms.setdefault(holder, []).append(holder.target.element_form())


def _slots(outcomes: Sequence[Changes], before: Changes) -> list[Slot]:
    keys = {
        holder: [changes.get(holder, before[holder]) for changes in outcomes] for each in outcomes for holder in each
    }
    return list(dict.fromkeys((holder, key) for holder, sides in keys.items() for side in sides for key in side))


def _at(values: Changes, slot: Slot) -> Any:
    return values[slot[0]].get(slot[1], MISSING)


def _join(slot: Slot, a: Any, b: Any, outcomes: Sequence[Changes]) -> Any:
    holder, key = slot
    if (a is MISSING or b is MISSING) and isinstance(holder, Attributes):
        current().optional.add((id(holder.target), key))
    form = joined(a, b, {id(each.target) for changes in outcomes for each in changes})
    if isinstance(form, Conflict) and not isinstance(holder, Cell):
        raise form.error(holder.name_of(key))
    return form


def _write(forms: Mapping[Slot, Any], variables: Sequence[Variable], base: Changes) -> None:
    contents, remaining = {holder: dict(base[holder]) for holder, _ in forms}, iter(variables)
    for (holder, key), form in forms.items():
        contents[holder][key] = instance(form, remaining)
    for holder, each in contents.items():
        holder.write(each)


def _parts(forms: Mapping[Slot, Any], values: Changes) -> list[Any]:
    return [part for slot, form in forms.items() for part in leaves(form, _at(values, slot))]


def branch(holds: Variable, then: Body, otherwise: Body) -> Any:
    """Runs both, each from the same state, and leaves variables that have the values of the one that is chosen."""
    state, rewind = Snapshot(then, otherwise, current().checks), rewinder()
    bodies, results, outcomes = [], [], []
    elements: dict[Holder, list[Any]] = {}
    # Taken first, because a body may overwrite the condition.
    conditions, mask = (assign(holds), not_(holds)), cast(holds, "int32")
    for function in (then, otherwise):
        with _body() as body:
            results.append(function())
            outcomes.append(state.changes())
            _element_forms(outcomes[-1], elements)
        bodies.append(body)
        state.restore()
    if lists := _resized(outcomes, state.before):
        rewind()
        for holder in lists:
            holder.target.promoted(*elements[holder])
        return branch(holds, then, otherwise)

    sides = true, false = [{**state.before, **changes} for changes in outcomes]
    slots = _slots(outcomes, state.before)
    forms = {slot: _join(slot, _at(true, slot), _at(false, slot), outcomes) for slot in slots}
    result = joined(results[0], results[1], {id(holder.target) for holder, _ in slots})
    if isinstance(result, Conflict):
        raise result.error("")
    parts = [[*leaves(result, value), *_parts(forms, side)] for value, side in zip(results, sides)]
    targets = [[form.declared() for form, _ in each] for each in parts]
    for condition, body, own, written in zip(conditions, bodies, parts, targets):
        with building_in(body):
            store(own, written)
        append_with_body("conditional_block", {"Cond": [condition]}, {"is_scalar_condition": True}, body)

    merged = (form.imposed(select_input(pair[::-1], mask)) for (form, _), *pair in zip(parts[0], *targets))
    value = instance(result, merged)
    _write(forms, list(merged), sides[0])
    return value


def loop(going: Any, step: Body, *reached: Any) -> None:
    """Repeats `step`, which says whether to go on and changes only what is `reached` from these.

    The body is built again until the forms of the values that it starts with fit those that it ends with.
    """
    state = Snapshot(*reached, current().checks)
    forms: dict[Slot, Any] = {}
    for _ in range(_MOST_TRIALS):
        rewind, lists_before = rewinder(), state.element_forms()
        parts = _parts(forms, state.before)
        carried = [form.declared() for form, _ in parts]
        store(parts, carried)
        _write(forms, carried, state.before)
        condition = assign(as_number(going))
        elements: dict[Holder, list[Any]] = {}
        with _body() as body:
            again, changes = step(), state.changes()
            _element_forms(changes, elements)
        after = {**state.before, **changes}
        state.restore()
        if lists := _resized([changes, {}], state.before):
            rewind()
            for holder in lists:
                holder.target.promoted(*elements[holder])
            return loop(going, step, *reached)

        old = {slot: _at(state.before, slot) for slot in _slots([changes, {}], state.before)} | forms
        new = {slot: _join(slot, form, _at(after, slot), [changes]) for slot, form in old.items()}
        if all(is_same(old[slot], form) for slot, form in new.items()) and lists_before == state.element_forms():
            with building_in(body):
                again = assign(as_number(again))
                store(_parts(forms, after), carried)
                assign(again, condition)
            append_with_body("while", {"Condition": condition}, {"is_test": False}, body)
            return _write(forms, carried, state.before)
        forms = new
        rewind()
    raise refusal("the values of this loop's variables keep changing in kind")
