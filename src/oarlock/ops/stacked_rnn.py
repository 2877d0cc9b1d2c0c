"""`rnn`: 2.x's LSTM, GRU and simple recurrence over padded sequences, time first, in any number of layers."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from oarlock.ir.types import Spec, VarType
from oarlock.ops.define import op
from oarlock.ops.shapes import agree, require, require_rank

_MODES = ("LSTM", "GRU", "RNN_TANH", "RNN_RELU")


def _shape(
    x: Spec,
    states: Sequence[Spec],
    weights: Sequence[Spec],
    *_: Any,
    mode: str,
    hidden_size: int,
    is_bidirec: bool,
    **__: Any,
) -> tuple[Any, ...]:
    require(mode in _MODES, f"mode must be one of {', '.join(_MODES)}, but is {mode!r}")
    require_rank(x, 3)
    expected = weights[0].shape[1]
    require(agree(x.shape[2], expected), f"the input has {x.shape[2]} features, but the weights expect {expected}")
    unused = Spec((-1,), VarType.UINT8)
    return x.reshaped(*x.shape[:2], hidden_size * (1 + is_bidirec)), unused, unused, list(states)


def _whole(mode: str, x: Tensor, state: list[Tensor], weights: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
    """One layer in one direction, in ATen's fused kernel."""
    start = [each[None] for each in state]
    kernel, is_taped = getattr(torch, mode.lower()), torch.is_grad_enabled()
    out, *last = kernel(x, start if mode == "LSTM" else start[0], weights, True, 1, 0.0, is_taped, False, False)
    return out, [each[0] for each in last]


def _stepwise(
    mode: str, x: Tensor, state: list[Tensor], weights: Sequence[Tensor], going: Tensor
) -> tuple[Tensor, list[Tensor]]:
    """Outside a sequence the state stays as it is, and the output is zero."""
    cell, outputs = getattr(torch, f"{mode.lower()}_cell"), []
    for row, is_inside in zip(x, going):
        new = cell(row, state, *weights) if mode == "LSTM" else [cell(row, state[0], *weights)]
        state = [torch.where(is_inside, *pair) for pair in zip(new, state)]
        outputs.append(state[0])
    return torch.stack(outputs) * going, state


def _require_weights(weights: Sequence[Tensor], count: int, directions: int, rows: int, hidden_size: int) -> None:
    """ATen's fused kernel does not check them, and would write beyond its buffers."""
    widths = [weights[0].shape[1]] * directions + [hidden_size * directions] * (count - directions)
    expected = [(rows, each) for width in widths for each in (width, hidden_size)] + [(rows,)] * 2 * count
    for weight, shape in zip(weights, expected):
        require(weight.shape == shape, f"expected a weight of shape {list(shape)}, but got {list(weight.shape)}")


@op("rnn: Input PreState* WeightList* SequenceLength?~ -> Out DropoutState~ Reserve~ State*", _shape)
def rnn(
    x: Tensor,
    states: Sequence[Tensor],
    weights: Sequence[Tensor],
    lengths: Tensor | None,
    *,
    mode: str = "LSTM",
    hidden_size: int = 100,
    input_size: int = 10,
    num_layers: int = 1,
    is_bidirec: bool = False,
    dropout_prob: float = 0.0,
    is_test: bool = False,
) -> tuple[Tensor, Tensor, Tensor, list[Tensor]]:
    """The list holds the input's and the state's weights for each layer and direction, and then the biases likewise."""
    require(is_test or num_layers == 1 or not dropout_prob, "training with dropout between its layers is not supported")
    directions = 1 + is_bidirec
    count = num_layers * directions
    require(len(weights) == 4 * count, f"expected {4 * count} weights and biases, but got {len(weights)}")
    expected = [count, x.shape[1], hidden_size]
    fits = len(states) == 1 + (mode == "LSTM") and all(list(each.shape) == expected for each in states)
    require(fits, f"expected {1 + (mode == 'LSTM')} initial states of shape {expected}")
    require(x.shape[2] == weights[0].shape[1], f"the weights expect {weights[0].shape[1]} features")
    _require_weights(weights, count, directions, hidden_size * {"LSTM": 4, "GRU": 3}.get(mode, 1), hidden_size)
    going = None if lengths is None else (torch.arange(len(x), device=x.device)[:, None] < lengths.view(-1))[..., None]
    finals = []
    for first in range(0, count, directions):
        outputs = []
        for at in range(first, first + directions):
            own = [weights[2 * at + offset] for offset in (0, 1, 2 * count, 2 * count + 1)]
            state, flipped = [each[at] for each in states], [0] * (at > first)
            steps = x.flip(flipped) if flipped else x
            out, last = (
                _whole(mode, steps, state, own)
                if going is None
                else _stepwise(mode, steps, state, own, going.flip(flipped))
            )
            outputs.append(out.flip(flipped) if flipped else out)
            finals.append(last)
        x = torch.cat(outputs, 2) if is_bidirec else outputs[0]
    return (
        x,
        x.new_zeros(1, dtype=torch.uint8),
        x.new_zeros(1, dtype=torch.uint8),
        [torch.stack(each) for each in zip(*finals)],
    )
