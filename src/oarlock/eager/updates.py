"""An optimizer's step over many parameters at once."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from oarlock.eager import watch
from oarlock.eager.recipe import recipe_for
from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError, user_site
from oarlock.ir import precision
from oarlock.ir.dispatch import call, dialect
from oarlock.ir.schema import OpDef
from oarlock.kernels import autograd
from oarlock.runtime import probes

Columns = Mapping[str, Sequence[VarBase]]

_data = operator.attrgetter("data")


def update(definition: OpDef, columns: Columns, attrs: Mapping[str, Any]) -> None:
    """Applies an updating operator to each row of the columns, which are named after its input slots."""
    watch.interrupt("updates a parameter")
    keywords = recipe_for(definition).keywords({**dialect().attrs.get(definition.type, {}), **attrs})
    count = len(columns["Param"])
    # A parameter that is listed twice is updated twice, the second time from the results of the first.
    if not (definition.batched and keywords is not None and len(set(map(id, columns["Param"]))) == count):
        alone: Sequence[int] = range(count)
    else:
        alone = [at for at, grad in enumerate(columns["Grad"]) if type(grad.data) is not Tensor]
        if len(alone) < count:
            _update_together(definition, _without(alone, columns) if alone else columns, keywords)
    for at in alone:
        inputs = {slot: column[at] for slot, column in columns.items()}
        call(definition.type, inputs, attrs, out={slot: inputs[old] for slot, old in definition.updates.items()})


def _without(rows: Sequence[int], columns: Columns) -> Columns:
    return {slot: [each for at, each in enumerate(column) if at not in rows] for slot, column in columns.items()}


def _update_together(definition: OpDef, columns: Columns, keywords: Mapping[str, Any]) -> None:
    assert definition.batched is not None
    precision.rounded.clear()
    changed = [columns[slot] for slot in definition.updates.values()]
    for tensor in [each for column in changed for each in column if not each.mutable]:
        tensor.data, tensor.mutable = tensor.data.clone(), True
    batched = definition.batched
    kernel = probes.watched(batched, batched.kernel, user_site()) if probes.active else batched.kernel
    try:
        with autograd.untaped():
            results = kernel(*[list(map(_data, columns[slot.name])) for slot in definition.inputs], **keywords)
    except (ValueError, RuntimeError) as error:
        raise ArgumentError(f"{definition.type}: {error}") from None
    for column, values in zip(changed, results if len(changed) > 1 else [results]):
        for tensor, value in zip(column, values):
            tensor.data = value


def decayed(grad: VarBase, param: VarBase, coefficient: float) -> VarBase:
    """grad + coefficient * param, in one pass."""
    watch.interrupt("reads a gradient")
    return VarBase(torch.add(grad.values(), param.data, alpha=coefficient))
