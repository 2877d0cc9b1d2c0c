"""One step of an LSTM or a GRU."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from oarlock.ir.types import Spec
from oarlock.kernels.gemm import gemm
from oarlock.ops.define import op
from oarlock.ops.shapes import product, require, require_rank

# In the order of the numbers that stand for them in an attribute.
_ACTIVATIONS: tuple[Callable[[Tensor], Tensor], ...] = (lambda x: x, torch.sigmoid, torch.tanh, torch.relu)


def _require_gates(gates: Spec, state: Spec, count: int) -> None:
    require_rank(state, 2)
    fits = gates.admits((state.shape[0], product((count, state.shape[1]))))
    require(fits, f"the input must have the rows of the previous state, and be {count} times as wide")


def _lstm_shape(x: Spec, cell: Spec, **_: Any) -> tuple[Spec, Spec]:
    _require_gates(x, cell, 4)
    return cell, cell


@op("lstm_unit: X C_prev -> C H", _lstm_shape)
def lstm_unit(x: Tensor, previous: Tensor, *, forget_bias: float = 0.0) -> tuple[Tensor, Tensor]:
    require(len(x) == len(previous), f"the input has {len(x)} rows, but the previous cell has {len(previous)}")
    input_gate, forget_gate, output_gate, candidate = x.chunk(4, 1)
    cell = torch.addcmul((forget_gate + forget_bias).sigmoid() * previous, input_gate.sigmoid(), candidate.tanh())
    return cell, output_gate.sigmoid() * cell.tanh()


def _gru_shape(
    x: Spec, hidden: Spec, weight: Spec, bias: Spec | None, *, activation: int, gate_activation: int, **_: Any
) -> tuple[Spec, Spec, Spec]:
    _require_gates(x, hidden, 3)
    size = weight.shape[0]
    require(weight.admits((hidden.shape[1], 3 * size)), "Weight must be [size, 3 * size], for the width of HiddenPrev")
    require(bias is None or bias.admits((1, 3 * size)), f"Bias must be [1, {3 * size}]")
    require(
        {activation, gate_activation} <= {0, 1, 2, 3},
        "an activation is 0 (identity), 1 (sigmoid), 2 (tanh) or 3 (relu)",
    )
    return x.reshaped(x.shape[0], 3 * size), x.reshaped(x.shape[0], size), x.reshaped(x.shape[0], size)


@op("gru_unit: Input HiddenPrev Weight Bias? -> Gate~ ResetHiddenPrev~ Hidden", _gru_shape)
def gru_unit(
    x: Tensor,
    previous: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    *,
    activation: int = 2,
    gate_activation: int = 1,
    origin_mode: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    require(len(x) == len(previous), f"the input has {len(x)} rows, but the previous state has {len(previous)}")
    size = len(weight)
    # Whatever its shape says, the weight is two matrices, one after the other in memory.
    gate_weight, candidate_weight = weight.reshape(-1).split([2 * size * size, size * size])
    to_gates, to_candidate = (x if bias is None else x + bias).split([2 * size, size], 1)
    gates = _ACTIVATIONS[gate_activation](to_gates + gemm(previous, gate_weight.view(size, 2 * size)))
    update, reset = gates.chunk(2, 1)
    reset_previous = reset * previous
    candidate = _ACTIVATIONS[activation](to_candidate + gemm(reset_previous, candidate_weight.view(size, size)))
    hidden = torch.lerp(candidate, previous, update) if origin_mode else torch.lerp(previous, candidate, update)
    return torch.cat([gates, candidate], 1), reset_previous, hidden
