"""An optimizer's step over many parameters at once."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from oarlock.eager import watch
from oarlock.eager.call_plan import plan_for
from oarlock.eager.tensor import ParamBase, VarBase
from oarlock.errors import ArgumentError, user_site
from oarlock.ir import precision, schema
from oarlock.ir.dispatch import call
from oarlock.ir.schema import OpDef
from oarlock.kernels import autograd
from oarlock.runtime import probes

Columns = Mapping[str, Sequence[VarBase]]

_data = operator.attrgetter("_data")


def update(definition: OpDef, columns: Columns, attrs: Mapping[str, Any]) -> None:
    """Applies an updating operator to each row of the columns, which are named after its input slots."""
    watch.interrupt("updates a parameter")
    keywords = keywords_of(definition, attrs)
    count = len(columns["Param"])
    # A parameter that is listed twice is updated twice, the second time from the results of the first.
    if not (definition.batched and keywords is not None and len(set(map(id, columns["Param"]))) == count):
        alone: Sequence[int] = range(count)
    else:
        alone = [at for at, grad in enumerate(columns["Grad"]) if type(grad._data) is not Tensor]
        if len(alone) < count:
            _update_together(definition, _without(alone, columns) if alone else columns, keywords)
    for at in alone:
        inputs = {slot: column[at] for slot, column in columns.items()}
        call(definition.type, inputs, attrs, out={slot: inputs[old] for slot, old in definition.updates.items()})


def keywords_of(definition: OpDef, attrs: Mapping[str, Any]) -> dict[str, Any] | None:
    """None if a tensor gives one."""
    return dict(plan_for(definition).keywords(attrs, {}))


def _without(rows: Sequence[int], columns: Columns) -> Columns:
    return {slot: [each for at, each in enumerate(column) if at not in rows] for slot, column in columns.items()}


def _update_together(definition: OpDef, columns: Columns, keywords: Mapping[str, Any]) -> None:
    changed = [columns[slot] for slot in definition.updates.values()]
    for tensor in [each for column in changed for each in column if not each.mutable]:
        tensor._data, tensor.mutable = tensor._data.clone(), True
    _run(definition, [list(map(_data, columns[slot.name])) for slot in definition.inputs], keywords, changed)


def _run(definition: OpDef, inputs: list[Any], keywords: Mapping[str, Any], changed: list[Sequence[VarBase]]) -> None:
    assert definition.batched is not None
    precision.rounded.clear()
    batched = definition.batched
    kernel = probes.watched(batched, batched.kernel, user_site()) if probes.active else batched.kernel
    try:
        with autograd.untaped():
            results = kernel(*inputs, **keywords)
    except (ValueError, RuntimeError) as error:
        raise ArgumentError(f"{definition.type}: {error}") from None
    given = set(map(id, inputs))
    for column, values in zip(changed, results if len(changed) > 1 else [results]):
        if id(values) not in given:  # else they were updated where they lay
            for tensor, value in zip(column, values):
                tensor._data = value
    for tensor in changed[0]:
        if tensor._views:
            tensor._views.spread(tensor._data, tensor)


class Routine:
    """The columns of a step that has been taken, kept so that the next need not gather them again."""

    def __init__(self, definition: OpDef, columns: Columns) -> None:
        self._type, self._params = definition.type, columns["Param"]
        self._state = {slot: columns[slot] for slot in definition.updates.values()}

    @staticmethod
    def may_follow(definition: OpDef, columns: Columns) -> bool:
        params = columns["Param"]
        return (
            definition.batched is not None
            and columns.keys() == {"Grad", "LearningRate", *definition.updates.values()}
            and len(set(map(id, params))) == len(params) > 0
            and all(isinstance(each, ParamBase) for each in params)
        )

    def gradients(self, params: Sequence[Any]) -> list[Tensor] | None:
        """None unless these are the same parameters, and each has a dense gradient and no setting of its own."""
        if watch.recording or len(params) != len(self._params) or not all(map(operator.is_, params, self._params)):
            return None
        found = []
        for each in params:
            gradient, factor = each.track.gradient, each.optimize_attr.get("learning_rate", 1.0)
            if type(gradient) is not Tensor or each.regularizer is not None or each.gradient_clip_attr:
                return None
            if type(factor) is not float or factor != 1:
                return None
            found.append(gradient)
        return found

    def step(self, gradients: list[Tensor], rate: VarBase, keywords: Mapping[str, Any]) -> None:
        definition = schema.lookup(self._type)
        columns = {"Grad": gradients, "LearningRate": [rate._data] * len(gradients)}
        for slot, column in self._state.items():
            columns[slot] = list(map(_data, column))
        _run(definition, [columns[slot.name] for slot in definition.inputs], keywords, list(self._state.values()))


def decayed(grad: VarBase, param: VarBase, coefficient: float) -> VarBase:
    """grad + coefficient * param, in one pass."""
    watch.interrupt("reads a gradient")
    return VarBase(torch.add(grad.values(), param._data, alpha=coefficient))
