"""An optimizer's step over many parameters at once."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from oarlock.eager import watch
from oarlock.eager.recipe import recipe_for
from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import call, dialect
from oarlock.ir.schema import OpDef
from oarlock.kernels import autograd

_data = operator.attrgetter("data")


def update(definition: OpDef, columns: Mapping[str, Sequence[VarBase]], attrs: Mapping[str, Any]) -> None:
    """Applies an updating operator to each row of the columns, which are named after its input slots."""
    watch.interrupt("updates a parameter")
    keywords = recipe_for(definition).keywords({**dialect().attrs.get(definition.type, {}), **attrs})
    rows = range(len(columns["Param"]))
    # A parameter that is listed twice is updated twice, the second time from the results of the first.
    can_batch = definition.batched and keywords is not None and len(set(columns["Param"])) == len(rows)
    alone = [at for at, grad in enumerate(columns["Grad"]) if not can_batch or type(grad.data) is not Tensor]
    if len(alone) < len(rows):
        dense = {slot: [each[at] for at in rows if at not in alone] for slot, each in columns.items() if alone}
        _update_together(definition, dense or columns, keywords or {})
    for at in alone:
        inputs = {slot: column[at] for slot, column in columns.items()}
        call(definition.type, inputs, attrs, out={slot: inputs[old] for slot, old in definition.updates.items()})


def _update_together(definition: OpDef, columns: Mapping[str, Sequence[VarBase]], keywords: Mapping[str, Any]) -> None:
    assert definition.batched is not None
    changed = [columns[slot] for slot in definition.updates.values()]
    for tensor in [each for column in changed for each in column if not each.mutable]:
        tensor.data, tensor.mutable = tensor.data.clone(), True
    try:
        with autograd.untaped():
            results = definition.batched.kernel(
                *[list(map(_data, columns[slot.name])) for slot in definition.inputs], **keywords
            )
    except (ValueError, RuntimeError) as error:
        raise ArgumentError(f"{definition.type}: {error}") from None
    for column, values in zip(changed, results if len(changed) > 1 else [results]):
        for tensor, value in zip(column, values):
            tensor.data = value


def decayed(grad: VarBase, param: VarBase, coefficient: float) -> VarBase:
    """grad + coefficient * param, in one pass."""
    watch.interrupt("reads a gradient")
    return VarBase(torch.add(grad.values(), param.data, alpha=coefficient))
