"""The casts that `autocast` puts before an operator in dygraph mode. The tape and capture see them as any other."""

from typing import TypeGuard

from torch import Tensor

from oarlock.eager import watch
from oarlock.eager.operands import Inputs, listed
from oarlock.eager.tensor import VarBase
from oarlock.ir import precision, schema
from oarlock.ir.dispatch import Builder
from oarlock.ir.schema import OpDef
from oarlock.ir.types import VarType


def cast_inputs(builder: Builder, definition: OpDef, inputs: Inputs, wanted: VarType) -> Inputs:
    if definition.precision == "any" or definition.updates:
        return inputs
    floats = {
        slot: found
        for slot in definition.listed_inputs
        if (found := [each for each in listed(inputs.get(slot.name)) if _is_dense_float(each)])
    }
    working = [
        each for slot, found in floats.items() if not precision.stays_float32(definition, slot) for each in found
    ]
    if any(each.dtype == VarType.FP64 for each in working):
        return inputs
    dtype = precision.working_dtype(definition, wanted, [each.dtype for each in working if not each.mutable])
    low, float32 = precision.forced
    dtype = wanted if definition.type in low else VarType.FP32 if definition.type in float32 else dtype

    cast = dict(inputs)
    for slot in floats:
        target, given = VarType.FP32 if precision.stays_float32(definition, slot) else dtype, inputs[slot.name]
        results = [_cast(builder, each, target) if _is_dense_float(each) else each for each in listed(given)]
        cast[slot.name] = results if isinstance(given, (list, tuple)) else results[0]
    return cast


def _is_dense_float(given: object) -> TypeGuard[VarBase]:
    return isinstance(given, VarBase) and type(given._data) is Tensor and given._data.is_floating_point()


def _cast(builder: Builder, tensor: VarBase, dtype: VarType) -> VarBase:
    """A weight is rounded once, but each use has a cast of its own on the tape, so its gradients add up in float32."""
    if tensor.dtype == dtype:
        return tensor
    attrs, data, key = {"in_dtype": tensor.dtype, "out_dtype": dtype}, tensor._data, (tensor.track, dtype)
    reuses = tensor.mutable and not watch.recording
    if reuses and (known := precision.rounded.get(key)) and known[0] is data:
        rounded = VarBase(known[1], lod=tensor.lod)
        rounded.track, rounded.origin = tensor.track, tensor.origin
        tensor = rounded
    (result,) = builder.build(schema.lookup("cast"), {"X": tensor}, attrs, None, None, None, None)
    if reuses:
        precision.rounded[key] = data, result._data
    return result
