"""An optimizer's step in dygraph mode: clipping, weight decay and the update, each over many tensors at once."""

import operator
from collections.abc import Mapping, Sequence
from itertools import chain

import torch
from torch import Tensor

from oarlock.eager import watch
from oarlock.eager.call_plan import plan_for
from oarlock.eager.operands import make_mutable
from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError, user_site
from oarlock.ir import precision, schema
from oarlock.ir.aliases import Attrs
from oarlock.ir.dispatch import call
from oarlock.ir.schema import OpDef
from oarlock.kernels import autograd
from oarlock.runtime import probes

Columns = Mapping[str, Sequence[VarBase]]  # for each input slot of an update, what it takes for each parameter

_data = operator.attrgetter("_data")
_LONGEST_DOT = 1 << 20  # beyond this, a dot product's running sums lose digits that a pairwise sum keeps


class UpdatePlan:
    """Applies an optimizer's operator to a list of parameters and their accumulators, which it keeps between steps."""

    def __init__(self, op_type: str, columns: Columns) -> None:
        """`columns` has the parameters and the accumulators."""
        self.op_type, self.columns = op_type, columns
        definition, params = schema.lookup(op_type), columns["Param"]
        self._changed = [columns[slot] for slot in definition.updates.values()]
        for column in self._changed:
            for tensor in column:
                make_mutable(tensor)
        # A parameter that is listed twice is updated twice, the second time from the results of the first.
        self._can_batch = definition.batched is not None and len(set(map(id, params))) == len(params)

    def has(self, columns: Columns) -> bool:
        """Whether these are the very tensors that it holds for those slots."""
        found, held = chain(*columns.values()), chain(*map(self.columns.__getitem__, columns))
        return all(map(operator.is_, found, held))

    def run(self, grads: Sequence[VarBase], rates: Sequence[VarBase], attrs: Attrs) -> None:
        """The parameters with dense gradients take one call of the kernel, and any other a call of its own."""
        definition, dense = schema.lookup(self.op_type), list(map(_data, grads))
        if self._can_batch and {*map(type, dense)} == {Tensor}:
            self._run_batched(definition, dense, rates, attrs)
            return
        together = [at for at, each in enumerate(dense) if type(each) is Tensor and self._can_batch]
        if together:
            part = UpdatePlan(
                self.op_type, {slot: [each[at] for at in together] for slot, each in self.columns.items()}
            )
            part._run_batched(definition, [dense[at] for at in together], [rates[at] for at in together], attrs)
        for at in sorted(set(range(len(grads))).difference(together)):
            inputs = {slot: column[at] for slot, column in self.columns.items()}
            update_one(definition, inputs | {"Grad": grads[at], "LearningRate": rates[at]}, attrs)

    def _run_batched(self, definition: OpDef, grads: list[Tensor], rates: Sequence[VarBase], attrs: Attrs) -> None:
        batched = definition.batched
        assert batched is not None
        data = {"Grad": grads, "LearningRate": list(map(_data, rates))}
        for slot, column in self.columns.items():
            data[slot] = list(map(_data, column))
        keywords = plan_for(definition).keywords(attrs, {})
        kernel = probes.watched(batched, batched.kernel, user_site()) if probes.active else batched.kernel
        precision.rounded.clear()
        try:
            with autograd.untaped():
                results = kernel(*[data[slot.name] for slot in definition.inputs], **keywords)
        except (ValueError, RuntimeError) as error:
            raise ArgumentError(f"{definition.type}: {error}") from None
        results = results if len(self._changed) > 1 else [results]
        for slot, column, values in zip(definition.updates.values(), self._changed, results):
            if values is not data[slot]:  # else they were updated where they lay
                for tensor, value in zip(column, values):
                    tensor._data = value
            for tensor in column:
                if tensor._views:
                    tensor._store(tensor._data)


def update_one(definition: OpDef, inputs: Mapping[str, object], attrs: Attrs) -> None:
    """Applies an optimizer's operator to one parameter, in a Program or at once."""
    taken = {slot.name: inputs.get(slot.name) for slot in definition.inputs}
    call(definition.type, taken, attrs, out={slot: inputs[old] for slot, old in definition.updates.items()})


def decayed(grad: VarBase, param: VarBase, coefficient: float) -> VarBase:
    """grad + coefficient * param, in one pass."""
    return VarBase(torch.add(grad.values(), param._data, alpha=coefficient))


def clipped_by_global_norm(grads: Sequence[object], limit: float) -> list[VarBase] | None:
    """Scales gradients so that together their norm is at most `limit`.

    None unless they are dense, off the tape, and all float32 or all float64.
    """
    data = [each._data if isinstance(each, VarBase) and each.track.stop else None for each in grads]
    if watch.recording or {*map(type, data)} != {Tensor}:
        return None
    tensors: list[Tensor] = data  # type: ignore[assignment]
    if {each.dtype for each in tensors} not in ({torch.float32}, {torch.float64}):
        return None
    with autograd.untaped():
        factor = limit / torch.stack(list(map(_sum_of_squares, tensors))).sum().sqrt().clamp(min=limit)
        return [VarBase(each * factor) for each in tensors]


def _sum_of_squares(x: Tensor) -> Tensor:
    if x.is_contiguous() and x.numel() <= _LONGEST_DOT:
        return torch.dot(flat := x.view(-1), flat)
    return x.square().sum()
