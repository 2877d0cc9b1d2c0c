"""Loads a state dict into a layer's parameters, matching them by attribute path or by parameter name."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from oarlock.eager.tensor import VarBase
from oarlock.errors import DygraphModeError, MismatchError, warn
from oarlock.interrupts import uninterrupted
from oarlock.ir.variable import Variable
from oarlock.runtime.lod_tensor import LoDTensor
from oarlock.runtime.weights import as_saved
from oarlock.storage.tensor_file import element_type, holds
from oarlock.storage.weights import no_match

if TYPE_CHECKING:
    from oarlock.frontend.dygraph.layer import Layer

_MOST_LISTED = 5


class StateLoader(NamedTuple):
    """A state dict that is being loaded, and how its keys are matched."""

    values: Mapping[str, object]
    paths_first: bool  # whether an attribute path is tried before the parameter's name
    may_lack_some: bool  # as 1.5 allowed
    used: set[str]  # the keys that have been loaded so far

    def key_of(self, path: str, parameter: Variable) -> str | None:
        keys = (path, parameter.name) if self.paths_first else (parameter.name, path)
        return next((key for key in keys if key in self.values), None)

    @uninterrupted
    def load(self, parameters: Mapping[str, Any], is_whole: bool) -> None:
        """Loads all of the parameters, which are given by path, or raises and changes none."""
        if not all(isinstance(each, VarBase) for each in parameters.values()):
            raise DygraphModeError(
                "only a layer made in dygraph mode takes a state dict", "Use fluid.set_program_state."
            )
        keys = {path: self.key_of(path, each) for path, each in parameters.items()}
        found = {path: key for path, key in keys.items() if key is not None}
        absent = [path if self.paths_first else parameters[path].name for path in keys if path not in found]
        if absent and not (self.may_lack_some and (found or not is_whole)):
            raise MismatchError(
                f"the state dict lacks {quoted_names(absent)}", f"It has {quoted_names(list(self.values))}."
            )
        values = {path: _checked_value(key, self.values[key], parameters[path]) for path, key in found.items()}
        if absent:
            warn(f"the state dict lacks {quoted_names(absent)}, which will not be loaded")
        for path, value in values.items():
            parameters[path].set_value(value)
        self.used.update(found.values())

    def require_used(self, layer: "Layer") -> None:
        """Raises if no key matched. It is called once the layer has created all of its parameters."""
        if not self.used and (self.values or layer.parameters()):
            raise no_match(list(self.values), list(layer.state_dict()), "the state dict", layer.full_name())


def _checked_value(key: str, value: object, parameter: VarBase) -> VarBase | np.ndarray:
    if isinstance(value, VarBase):
        # A copy, since it may be a parameter that this load changes.
        value, shape, dtype = value._detached_copy(), value.spec.shape, element_type(value.dtype)
    elif isinstance(value, (np.ndarray, LoDTensor)):
        value = as_saved(value, parameter.dtype)
        shape, dtype = value.shape, value.dtype
    else:
        raise MismatchError(f"'{key}' in the state dict must be an array or a tensor, but is {type(value).__name__}")
    if shape != parameter.spec.shape or not holds(parameter.dtype, dtype):
        raise MismatchError(f"the parameter '{key}' is {parameter.spec}, but its saved value is {dtype}{list(shape)}")
    return value


def quoted_names(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(map(repr, names[:_MOST_LISTED])) + more or "nothing"
