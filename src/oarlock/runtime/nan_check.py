"""Finds the operator that makes a NaN or an infinity, as opposed to one that hands on what it was given."""

import contextlib
import math
from collections.abc import Callable, Iterator

from torch import Tensor

from oarlock.errors import NotFiniteError, warn
from oarlock.ir.schema import OpDef
from oarlock.kernels.control.arrays import ArrayGradient, TensorArray
from oarlock.kernels.rows import SelectedRows
from oarlock.kernels.tensors import spec_of
from oarlock.runtime.failure import MOST_INPUTS
from oarlock.runtime.probes import Call, float_outputs, floats

FINITE, INFINITE, NAN = range(3)  # an operator is to blame if what it gives is worse than all that it got


class NanCheck:
    def __init__(self, allows_infinity: bool) -> None:
        self._harmless = INFINITE if allows_infinity else FINITE
        self._has_warned = False

    def __call__(self, call: Call, proceed: Callable[[], object]) -> object:
        definition = call.definition
        if _has_body(definition):  # whose operators are checked one by one
            return proceed()
        before = _state_of_arguments(call) if definition.updates else None
        result = proceed()
        for slot, tensor in float_outputs(definition, result, call.wanted):
            if (made := _state(tensor)) > self._harmless and _computes(call):
                given = _state_of_arguments(call) if before is None else before
                if made > given:
                    raise _blame(call, slot, tensor, given)
                if made == NAN and not self._has_warned:
                    self._has_warned = True
                    where = f" from {call.site}" if call.site else ""
                    warn(f"{definition.type}{where} was given a NaN that was fed, loaded or written as a constant")
        return result


def _has_body(definition: OpDef | None) -> bool:
    return definition is not None and ("body" in definition.context or _has_body(definition.forward))


def _computes(call: Call) -> bool:
    """Whether an operator computes its results, unlike a constant, a reader or a read from a tensor array."""
    from_array = any(isinstance(each, (TensorArray, ArrayGradient)) for each in call.inputs)
    return not from_array and any(True for _ in _tensors(call.inputs))


def _tensors(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, SelectedRows):
        yield value.values
    elif isinstance(value, (list, tuple)):
        for each in value:
            yield from _tensors(each)


def _state(tensor: Tensor) -> int:
    return FINITE if tensor.isfinite().all() else NAN if tensor.isnan().any() else INFINITE


def _state_of_attribute(value: object) -> int:
    if isinstance(value, (list, tuple)):
        return max(map(_state_of_attribute, value), default=FINITE)
    if isinstance(value, str):  # as `fill_constant` keeps its value
        with contextlib.suppress(ValueError):
            value = float(value)
    return FINITE if not isinstance(value, float) or math.isfinite(value) else NAN if math.isnan(value) else INFINITE


def _state_of_arguments(call: Call) -> int:
    return max([_state_of_attribute(list(call.keywords.values())), *map(_state, _tensors(call.inputs))])


def _blame(call: Call, slot: str, tensor: Tensor, given: int) -> NotFiniteError:
    definition, is_nan = call.definition, _state(tensor) == NAN
    count = int((tensor.isnan() if is_nan else tensor.isinf()).sum())
    origin = "finite inputs" if given == FINITE else "an infinity that it was given"
    subject = (
        f"{definition.type}, the gradient of {definition.forward.type}," if definition.forward else definition.type
    )
    details = [call.site.source] if call.site and call.site.source else []
    details.append(f"{slot}: {spec_of(tensor)}, in {count:,} of its {tensor.numel():,} values")
    inputs = [
        f"{each.name}: {spec_of(read)}, from {float(read.min()):.6g} to {float(read.max()):.6g}"
        for each, value in zip(definition.inputs, call.inputs)
        if not definition.updates or each.name in ("Grad", "LearningRate")  # the others are already overwritten
        for read in floats(value)
        if read.numel()
    ]
    advice = [] if is_nan else ["If it is meant, as in the logarithm of a mask, use --allow-inf."]
    cause = f"{subject} made {'a NaN' if is_nan else 'an infinity'} from {origin}"
    return NotFiniteError(cause, *details, *inputs[:MOST_INPUTS], *advice, site=call.site)
