"""Applies an operator's shape rule."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from oarlock.ir.aliases import Attrs
from oarlock.ir.attributes import ELEMENT_TYPES
from oarlock.ir.schema import VAR, OpDef
from oarlock.ir.types import Spec, VarType


def infer(definition: OpDef, inputs: Mapping[str, Sequence[Spec]], attrs: Attrs) -> dict[str, list[Spec]]:
    """The specs of the outputs, by slot. Raises ValueError for inputs that the operator cannot take.

    An attribute that a tensor will supply reaches the rule as None, or as a tuple with None for each such element.
    """
    if definition.shape_rule is None:
        return {}
    arguments: list[Any] = []
    for slot in definition.listed_inputs:
        specs = [spec if definition.on_rows else _as_dense(spec) for spec in inputs.get(slot.name, ())]
        if not specs and not slot.optional:
            raise ValueError(f"input {slot.name} is missing")
        if len(specs) > 1 and not slot.many:
            raise ValueError(f"input {slot.name} takes one variable, but got {len(specs)}")
        arguments.append(specs if slot.many else next(iter(specs), None))
    keywords = {attr.keyword: _static_value(definition, name, inputs, attrs) for name, attr in definition.attrs.items()}

    result = definition.shape_rule(*arguments, **keywords)
    slots = [slot for slot in definition.outputs if not slot.private]
    results = [result] if len(slots) == 1 else result
    outputs = {slot.name: list(found) if slot.many else [found] for slot, found in zip(slots, results, strict=True)}
    if definition.xshape:
        outputs["XShape"] = [arguments[0].reshaped(0, *arguments[0].shape)]
    return outputs


def _as_dense(spec: Spec) -> Spec:
    return spec._replace(kind=VarType.LOD_TENSOR) if spec.kind == VarType.SELECTED_ROWS else spec


def _static_value(
    definition: OpDef, name: str, inputs: Mapping[str, Sequence[Spec]], attrs: Mapping[str, Any]
) -> object:
    value = attrs.get(name, definition.attrs[name].default)
    whole, each = definition.tensor_attrs.get(name, (None, None))
    if each and inputs.get(each):
        return tuple(None if item == -1 else item for item in value) or (None,) * len(inputs[each])
    if whole and inputs.get(whole):
        if definition.attrs[name].type not in ELEMENT_TYPES:
            return None
        return tuple(() if whole.endswith(VAR) else value) or (None,) * max(math.prod(inputs[whole][0].shape), 1)
    return value
