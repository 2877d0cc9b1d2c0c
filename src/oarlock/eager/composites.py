"""Runs of operators that dygraph mode does as one, unless something needs to see each of them."""

from typing import Any

from torch import Tensor

from oarlock.eager import watch
from oarlock.eager.recipe import recipe_for
from oarlock.eager.tensor import VarBase
from oarlock.ir import precision
from oarlock.ir.dispatch import current_builder
from oarlock.ops.dense import ACTIVATION_GRADIENTS, dense

_DENSE = recipe_for(dense)
_ACTIVATIONS = tuple(ACTIVATION_GRADIENTS)


def fully_connected(x: Any, weight: Any, bias: Any, act: Any) -> VarBase | None:
    """act(x @ weight + bias) over the last axis, or None if the caller must apply Paddle's operators.

    Those also give the error for arguments that do not fit.
    """
    tracer: Any = current_builder()
    if not tracer.is_eager or watch.recording or precision.active or not (act is None or act in _ACTIVATIONS):
        return None
    if not (isinstance(x, VarBase) and isinstance(weight, VarBase) and isinstance(bias, VarBase)):
        return None
    rows, matrix, shift = x.data, weight.data, bias.data
    if not (type(rows) is type(matrix) is type(shift) is Tensor and rows.dtype is matrix.dtype is shift.dtype):
        return None
    shape = rows.shape
    if len(shape) < 2 or shift.dim() != 1 or matrix.shape != (shape[-1], shift.numel()):
        return None
    return tracer.run(_DENSE, [x, weight, bias], {"x_num_col_dims": len(shape) - 1, "epilogue": act or "none"})[0]
