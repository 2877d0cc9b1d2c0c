"""Runs of operators that dygraph mode does as one, unless something needs to see each of them."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from oarlock.eager import watch
from oarlock.eager.recipe import OpStep, recipe_for
from oarlock.eager.tape import next_serial
from oarlock.eager.tensor import VarBase
from oarlock.ir import precision
from oarlock.ir.dispatch import current_builder
from oarlock.kernels.math.layer import native_layer, native_layer_grad
from oarlock.ops.fused.dense import ACTIVATION_GRADIENTS, dense
from oarlock.runtime import probes

_DENSE = recipe_for(dense)
_ACTIVATIONS = tuple(ACTIVATION_GRADIENTS)


class _NativeLayerStep(OpStep):
    """It has what the tracer's own step would, so second derivatives and probes treat it as that."""

    __slots__ = ()

    def gradients(self, incoming: list[Any], wanted: list[bool]) -> Sequence[Any]:
        x, weight, out = self.saved
        found = not probes.active and native_layer_grad(x, weight, out, incoming[0], self.keywords["epilogue"], wanted)
        return found or super().gradients(incoming, wanted)


def fully_connected(x: Any, weight: Any, bias: Any, act: Any) -> VarBase | None:
    """act(x @ weight + bias) over the last axis, or None if the caller must apply Paddle's operators.

    Those also give the error for arguments that do not fit.
    """
    tracer: Any = current_builder()
    if not tracer.is_eager or watch.recording or precision.active or not (act is None or act in _ACTIVATIONS):
        return None
    if not (isinstance(x, VarBase) and isinstance(weight, VarBase) and isinstance(bias, VarBase)):
        return None
    rows, matrix, shift = x._data, weight._data, bias._data
    if not (type(rows) is type(matrix) is type(shift) is Tensor and rows.dtype is matrix.dtype is shift.dtype):
        return None
    shape = rows.shape
    if len(shape) < 2 or len(sizes := shift.shape) != 1 or matrix.shape != (shape[-1], sizes[0]):
        return None
    epilogue = act or "none"
    if len(shape) == 2 and not probes.active and (out := native_layer(rows, matrix, shift, epilogue)) is not None:
        result = VarBase(out, True, x.lod)
        sources = [None if each.track.stop else (each.track, each.origin) for each in (x, weight, bias)]
        if tracer.training and any(sources):
            keywords = {"x_num_col_dims": 1, "epilogue": epilogue}
            step = result.origin = _NativeLayerStep(_DENSE, keywords, [rows, matrix, out], sources, (), next_serial())
            step.tracks.append(result.track)
            result.track.stop = False
        return result
    return tracer.run(_DENSE, [x, weight, bias], {"x_num_col_dims": len(shape) - 1, "epilogue": epilogue})[0]
