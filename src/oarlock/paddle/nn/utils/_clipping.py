"""Clips the gradients that tensors hold, between the backward pass and the update."""

from collections.abc import Iterable

import numpy as np

from oarlock.eager.tensor import VarBase
from oarlock.errors import RunError
from oarlock.frontend.dygraph.base import current_tracer
from oarlock.frontend.layers.common import without_gradient
from oarlock.frontend.layers.tensors import concat
from oarlock.ir.dispatch import call
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable
from oarlock.paddle.nn._steps import cast, p_norm, reshape, unary

Tensors = VarBase | Iterable[VarBase]


def _with_gradients(parameters: Tensors, purpose: str) -> list[tuple[VarBase, Variable]]:
    current_tracer(purpose)
    pairs = ((each, each._grad_ivar()) for each in ([parameters] if isinstance(parameters, VarBase) else parameters))
    return [(each, without_gradient(unary("assign", gradient))) for each, gradient in pairs if gradient is not None]


def clip_grad_norm_(
    parameters: Tensors, max_norm: float, norm_type: float = 2.0, error_if_nonfinite: bool = False
) -> Variable:
    """Scales the gradients so that the norm of their norms is at most `max_norm`. Returns what that was before."""
    if not (pairs := _with_gradients(parameters, "clip_grad_norm_")):
        return call("fill_constant", {}, {"shape": [], "dtype": "float32", "value": 0.0})
    dtype = "float64" if any(gradient.dtype == VarType.FP64 for _, gradient in pairs) else "float32"
    norms = [p_norm(reshape(cast(gradient, dtype), [-1]), float(norm_type), 0, keep=True) for _, gradient in pairs]
    total = p_norm(concat(norms), float(norm_type), 0, keep=False)
    if error_if_nonfinite and not np.isfinite(total.numpy()).all():
        raise RunError(f"the gradients cannot be clipped, because their norm is {total.numpy().item()}")
    factor = unary("clip", float(max_norm) / (total + 1e-6), min=0.0, max=1.0)
    for each, gradient in pairs:
        each.grad = call("elementwise_mul", {"X": gradient, "Y": cast(factor, gradient.dtype)})
    return total


def clip_grad_value_(parameters: Tensors, clip_value: float) -> None:
    for each, gradient in _with_gradients(parameters, "clip_grad_value_"):
        each.grad = call("clip", {"X": gradient}, {"min": -float(clip_value), "max": float(clip_value)})
