"""2.x's methods of Variable and Program that read and set values in a scope."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError, MismatchError, warn
from oarlock.frontend.saving.variables import (
    by_name,
    get_program_persistable_vars,
    is_belong_to_optimizer,
    is_parameter,
)
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.runtime.lod_tensor import LoDTensor
from oarlock.runtime.scope import Scope, global_scope
from oarlock.runtime.weights import as_saved, install
from oarlock.storage import weights
from oarlock.storage.state_file import NAME_TABLE
from oarlock.storage.tensor_file import Stored

_MODES = {"param": [is_parameter], "opt": [is_belong_to_optimizer], "all": [is_parameter, is_belong_to_optimizer]}


def _scope(scope: Scope | None) -> Scope:
    if scope is not None and not isinstance(scope, Scope):
        raise ArgumentTypeError(f"scope must be a Scope or None, but got {type(scope).__name__}")
    return scope or global_scope()


def get_value(self: Variable, scope: Scope | None = None) -> LoDTensor:
    """Returns the variable's tensor in the scope, by default the global one."""
    if (found := _scope(scope).find_var(self.name)) is None:
        raise ArgumentError(f"'{self.name}' has no value in this scope", "Run the startup program first.")
    return found.get_tensor()


def state_dict(self: Program, mode: str = "all", scope: Scope | None = None) -> dict[str, LoDTensor]:
    """Returns the scope's tensors by name: the parameters for "param", the other persistables for "opt", or "all"."""
    if mode not in _MODES:
        raise ArgumentError(f"mode must be 'param', 'opt' or 'all', but got {mode!r}")
    chosen = [each for each in self.list_vars() if any(belongs(each) for belongs in _MODES[mode])]
    return {each.name: get_value(each, scope) for each in chosen}


def _checked_copy(variable: Variable, value: object) -> Stored:
    if not hasattr(value, "__array__"):
        raise ArgumentTypeError(f"the value of '{variable.name}' must be an array, but got {type(value).__name__}")
    array = as_saved(np.array(value, order="C"), variable.dtype)
    return Stored(array.reshape(weights.fitted_shape(variable, array.shape, array.dtype, "the value given")))


def set_value(self: Variable, value: object, scope: Scope | None = None) -> None:
    """Puts a copy of the array, which must have this shape and dtype, in the scope."""
    install(_scope(scope), {self.name: _checked_copy(self, value)})


def set_state_dict(self: Program, state_dict: Mapping[str, Any], scope: Scope | None = None) -> None:
    """Sets the variables that the dict names. As in Paddle, it warns of an entry that does not fit and goes on."""
    if not isinstance(state_dict, Mapping):
        raise ArgumentTypeError(f"state_dict must be a dict, but got {type(state_dict).__name__}")
    target, variables, names, accepted = (
        _scope(scope),
        by_name(self.list_vars()),
        state_dict.get(NAME_TABLE, {}),
        {},
    )
    values = {names.get(key, key): value for key, value in state_dict.items() if key != NAME_TABLE}
    skipped = []
    for name in filter(variables.__contains__, values):
        try:
            accepted[name] = _checked_copy(variables[name], values[name])
        except (TypeError, ValueError) as error:
            skipped.append(error.args[0])
    if skipped and not accepted:
        raise MismatchError(f"no weight matches: {skipped[0]}")
    wanted = [each.name for each in get_program_persistable_vars(self)]
    if not accepted and (values or wanted):
        raise weights.no_match(list(values), wanted)
    if unused := [name for name in values if name not in variables]:
        warn(f"the program has no variable for {weights.some(unused)}")
    for cause in skipped:
        warn(f"skipped a weight: {cause}")
    install(target, accepted)


def add_methods() -> None:
    Variable.get_value, Variable.set_value = get_value, set_value
    Program.state_dict, Program.set_state_dict = state_dict, set_state_dict
