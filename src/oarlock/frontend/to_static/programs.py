"""Translates one call of a function into a program of its own."""

import copy
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.errors import OarlockError
from oarlock.frontend.layers.arrays import is_array
from oarlock.frontend.layers.branches import select_input
from oarlock.frontend.layers.tensors import cast
from oarlock.frontend.to_static.builder import Translation, own_name, translating, translation_error
from oarlock.frontend.to_static.calls import convert_call
from oarlock.frontend.to_static.lists import TensorList, TrackedList
from oarlock.frontend.to_static.scalars import scalar_shape
from oarlock.frontend.to_static.state import Snapshot
from oarlock.ir import unique_name
from oarlock.ir.defaults import default_main_program, default_startup_program, program_guard
from oarlock.ir.dispatch import current_builder
from oarlock.ir.program import Program
from oarlock.ir.types import Spec, as_dtype
from oarlock.ir.variable import Variable


class Feed(NamedTuple):
    """The description of a tensor or array argument, which replaces it in a recorded `Call`."""

    name: str | None
    spec: Spec
    stop_gradient: bool


class Call(NamedTuple):
    function: Callable[..., object]
    args: Sequence[object]
    kwargs: Mapping[str, object]


class ConcreteProgram(NamedTuple):
    main_program: Program
    startup_program: Program
    inputs: list[Variable]
    outputs: list[Variable]
    parameters: list[Variable]  # the variables that stand for eager tensors


def map_tensors(function: Callable[[object], object], nest: Any) -> Any:
    """Maps a function over a nest's leaves. Dicts go by sorted key, the order of a program's inputs and outputs."""
    if isinstance(nest, dict):
        values = {key: map_tensors(function, nest[key]) for key in _sorted_keys(nest)}
        if type(nest) is not dict and all(value is nest[key] for key, value in values.items()):
            return nest  # such as a configuration, which may not allow a copy
        mapped = copy.copy(nest)
        for key, value in values.items():
            mapped[key] = value
        return mapped
    if type(nest) in (list, tuple, TrackedList):
        return type(nest)(map_tensors(function, each) for each in nest)
    if isinstance(nest, tuple) and hasattr(nest, "_make") and not isinstance(nest, Feed):
        return nest._make(map_tensors(function, each) for each in nest)
    return function(nest)


def _sorted_keys(nest: Mapping[Any, object]) -> list[Hashable]:
    try:
        return sorted(nest)
    except TypeError:
        return list(nest)


def leaves(nest: object) -> list[Any]:
    found: list[object] = []

    def note(leaf: object) -> object:
        found.append(leaf)
        return leaf

    map_tensors(note, nest)
    return found


def described(function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]) -> Call:
    """Records a call, with a `Feed` in place of each tensor or array argument."""

    def feed(value: object) -> object:
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
            return Feed(None, Spec(value.shape or scalar_shape(), as_dtype(value.dtype)), True)
        if isinstance(value, Variable) and not value.persistable:
            return Feed(own_name(value), value.spec, value.stop_gradient)
        return value

    if kwargs:  # the program takes its inputs in the order of the parameters
        bound = inspect.signature(function).bind(*args, **kwargs)
        args, kwargs = bound.args, bound.kwargs
    return Call(function, *map_tensors(feed, (tuple(args), dict(kwargs))))


def results_of(
    translation: Translation, function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
) -> object:
    """Translates a call and returns its results, made to depend on its assertions so that pruning keeps those."""
    returned, checks = convert_call(function)(*args, **kwargs), translation.checks.cell_contents

    def finished(value: object) -> object:
        value = value.packed() if isinstance(value, TensorList) else value
        if not isinstance(value, Variable):
            return value
        value = translation.lift(value)
        is_checked = isinstance(checks, Variable) and not is_array(value)
        return select_input([value], cast(checks, "int32")) if is_checked else value

    return map_tensors(finished, returned)


def program_of(call: Call) -> ConcreteProgram:
    """Translates the call for any batch size, or for its own batch size if that fails."""
    try:
        return translate(call, any_batch=True)
    except (OarlockError, TypeError, ValueError):
        pass
    return translate(call, any_batch=False)


def require_savable(program: ConcreteProgram) -> ConcreteProgram:
    if fresh := {each.name for each in program.main_program.all_parameters()} - {
        each.name for each in program.parameters
    }:
        raise translation_error(f"the function creates '{min(fresh)}' at each call", "Create layers in `__init__`.")
    return program


def translate(call: Call, any_batch: bool) -> ConcreteProgram:
    main, startup, training = Program(), Program(), current_builder().training
    main.random_seed, startup.random_seed = default_main_program().random_seed, default_startup_program().random_seed
    inputs: list[Variable] = []

    def declared(feed: object) -> object:
        if not isinstance(feed, Feed):
            return feed
        (shape, dtype, _, lod_level), block = feed.spec, main.global_block()
        name = feed.name
        while name is None or block.has_var(name):
            name = unique_name.generate("feed")
        shape = (-1, *shape[1:]) if any_batch and shape not in ((), (1,)) else shape
        fields = {"shape": shape, "dtype": dtype, "lod_level": lod_level, "stop_gradient": feed.stop_gradient}
        inputs.append(block.create_var(name=name, is_data=True, **fields))
        return inputs[-1]

    # The code must not leave the program's variables in its layers.
    state = Snapshot(call.function, call.args, call.kwargs, first_calls=True)
    try:
        with program_guard(main, startup), translating(training, broadcasts_eagerly=True) as translation:
            returned = results_of(translation, call.function, *map_tensors(declared, (call.args, call.kwargs)))
    finally:
        state.restore()
    for variable in inputs:
        variable.need_check_feed = translation.reads_sizes or not any_batch
    outputs = [each for each in leaves(returned) if isinstance(each, Variable)]
    return ConcreteProgram(main, startup, inputs, outputs, [variable for _, variable in translation.lifted.values()])
