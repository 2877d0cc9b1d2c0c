"""Stacked LSTM layers over a padded, time-major batch, with all their weights in one vector, in cuDNN's order."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from oarlock.ir.types import Spec
from oarlock.kernels import autograd
from oarlock.ops.define import gradient, op
from oarlock.ops.shapes import require, require_rank

Results = tuple[Tensor, Tensor, Tensor]


def weight_shapes(width: int, hidden: int, layers: int, ways: int) -> list[tuple[int, ...]]:
    """Two matrices for each layer and direction, then two biases for each. Rows are the gates i, f, g and o."""
    widths = [ways * hidden if layer else width for layer in range(layers) for _ in range(ways)]
    matrices: list[tuple[int, ...]] = [(4 * hidden, columns) for each in widths for columns in (each, hidden)]
    return matrices + [(4 * hidden,)] * len(matrices)


def _shape(
    x: Any, h: Any, c: Any, weight: Any, *, hidden_size: int, num_layers: int, is_bidirec: bool, **attrs: Any
) -> Any:
    require_rank(x, 3)
    require(0 <= attrs["dropout_prob"] < 1, f"dropout_prob must be from 0 to below 1, but is {attrs['dropout_prob']:g}")
    ways = 1 + is_bidirec
    size = sum(map(math.prod, weight_shapes(x.shape[2], hidden_size, num_layers, ways)))
    require(x.shape[2] < 0 or math.prod(weight.shape) == size, f"W must hold {size} numbers")
    state = Spec((num_layers * ways, -1, hidden_size), x.dtype)
    for each in (h, c):
        fits = len(each.shape) == 3 and all(a == b or min(a, b) < 0 for a, b in zip(each.shape, state.shape))
        require(fits, f"the first states must have shape {list(state.shape)}, but one has {list(each.shape)}")
    return x.reshaped(*x.shape[:2], ways * hidden_size), h, c


def _run(x: Tensor, h: Tensor, c: Tensor, weight: Tensor, masks: Sequence[Tensor], layers: int, ways: int) -> Results:
    shapes = weight_shapes(x.shape[2], h.shape[2], layers, ways)
    parts = list(map(Tensor.view, weight.reshape(-1).split(list(map(math.prod, shapes))), shapes))
    matrices, biases, states = parts[: len(parts) // 2], parts[len(parts) // 2 :], []
    for layer, first in enumerate(zip(h.split(ways), c.split(ways))):
        starts = range(2 * ways * layer, 2 * ways * (layer + 1), 2)
        own = [each for at in starts for each in (*matrices[at : at + 2], *biases[at : at + 2])]
        x = x * masks[layer - 1] if layer and masks else x
        x, *last = torch.lstm(x, first, own, True, 1, 0.0, weight.requires_grad, ways == 2, False)
        states.append(last)
    hiddens, cells = zip(*states)
    return x, torch.cat(hiddens), torch.cat(cells)


@op("cudnn_lstm: Input InitH InitC W -> Out last_h last_c _Masks", _shape, random=True)
def cudnn_lstm(
    x: Tensor,
    h: Tensor,
    c: Tensor,
    weight: Tensor,
    *,
    hidden_size: int = 100,
    num_layers: int = 1,
    is_bidirec: bool = False,
    dropout_prob: float = 0.0,
    is_test: bool = False,
    seed: int = -1,
) -> tuple[Any, ...]:
    """Dropout falls between the layers. The layer gives `seed` to the generator, so that masks differ between steps."""
    require(x.dim() == 3, "Input must be [steps, batch, width]")
    state = (num_layers * (ways := 1 + is_bidirec), x.shape[1], hidden_size)
    require(
        h.shape == c.shape == state, f"the input is [steps, batch, width], so the first states must be {list(state)}"
    )
    kept, count = 1 - dropout_prob, num_layers - 1 if dropout_prob and not is_test else 0
    masks = tuple(x.new_empty(*x.shape[:2], ways * hidden_size).bernoulli_(kept).div_(kept) for _ in range(count))
    with torch.no_grad():
        return *_run(x, h, c, weight, masks, num_layers, ways), masks


@gradient("cudnn_lstm", last=True)
def cudnn_lstm_grad(
    x: Tensor,
    h: Tensor,
    c: Tensor,
    weight: Tensor,
    masks: Sequence[Tensor],
    d_out: Tensor,
    d_last_h: Tensor,
    d_last_c: Tensor,
    *,
    num_layers: int,
    is_bidirec: bool,
) -> tuple[Tensor, ...]:
    with autograd.taped():
        x, h, c, weight = leaves = [each.detach().requires_grad_() for each in (x, h, c, weight)]
        results = _run(x, h, c, weight, masks, num_layers, 1 + is_bidirec)
        return torch.autograd.grad(results, leaves, (d_out, d_last_h, d_last_c))
