"""LSTM and GRU on the native module.

The forward passes can fall back to ATen, and the gradients then use torch's tape.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from oarlock.kernels import native
from oarlock.kernels.math.gemm import gemm
from oarlock.kernels.sequence import time_steps
from oarlock.kernels.sequence.ragged import Sequences
from oarlock.kernels.sequence.time_steps import Gru, Lstm

Gradients = tuple[Tensor | None, ...]


def lstm(
    x: Tensor,
    h0: Tensor | None,
    c0: Tensor | None,
    weight: Tensor,
    bias: Tensor,
    sequences: Sequences,
    form: Lstm,
    with_gates: bool,
) -> tuple[Tensor, Tensor, Tensor | None]:
    if not native.can_run(x, h0, c0, weight, bias):
        return time_steps.lstm(x, h0, c0, weight, bias, sequences, form, with_gates)
    shape = (sequences.rows, weight.shape[0])
    results = x.new_empty(shape), x.new_empty(shape), x.new_empty(x.shape) if with_gates else None
    activations = form.gate, form.cell, form.candidate
    native.call("lstm", x, h0, c0, weight, bias, sequences.offsets, form.reverse, *activations, *results)
    return results


def lstm_grad(
    results: tuple[Tensor, Tensor, Tensor],
    d_hidden: Tensor,
    h0: Tensor | None,
    c0: Tensor | None,
    weight: Tensor,
    bias: Tensor,
    sequences: Sequences,
    form: Lstm,
    wanted: Sequence[bool],
) -> Gradients:
    """The gradients of x, h0, c0, the weight and the bias."""
    hidden, _, gates = results
    d_x, before = gates.new_empty(gates.shape), hidden.new_empty(hidden.shape)
    d_h0, d_c0 = _room_for(h0, wanted[1]), _room_for(c0, wanted[2])
    d_biases = bias.new_empty(sequences.count, bias.shape[1])
    given = *results, d_hidden, h0, c0, weight, bias, sequences.offsets
    native.call("lstm_grad", *given, *form, d_x, d_h0, d_c0, d_biases, before)
    return d_x, d_h0, d_c0, gemm(before.t(), d_x) if wanted[3] else None, d_biases.sum(0, keepdim=True)


def gru(
    x: Tensor, h0: Tensor | None, weight: Tensor, bias: Tensor | None, sequences: Sequences, form: Gru, with_gates: bool
) -> tuple[Tensor, Tensor | None]:
    if not native.can_run(x, h0, weight, bias):
        return time_steps.gru(x, h0, weight, bias, sequences, form, with_gates)
    results = x.new_empty(sequences.rows, weight.shape[0]), x.new_empty(x.shape) if with_gates else None
    native.call("gru", x, h0, weight, bias, sequences.offsets, *form, *results)
    return results


def gru_grad(
    results: tuple[Tensor, Tensor],
    d_hidden: Tensor,
    h0: Tensor | None,
    weight: Tensor,
    sequences: Sequences,
    form: Gru,
    wanted: Sequence[bool],
) -> Gradients:
    """The gradients of x, h0, the weight and the bias."""
    hidden, gates = results
    d_x, d_h0, d_weight = gates.new_empty(gates.shape), _room_for(h0, wanted[1]), None
    before, reset_before = hidden.new_empty(hidden.shape), hidden.new_empty(hidden.shape)
    native.call("gru_grad", *results, d_hidden, h0, weight, sequences.offsets, *form, d_x, d_h0, before, reset_before)
    if wanted[2]:
        d_gates, d_candidates = d_x.split(2 * len(weight), 1)
        parts = gemm(before.t(), d_gates), gemm(reset_before.t(), d_candidates)
        d_weight = torch.cat([part.reshape(-1) for part in parts]).view(weight.shape)
    return d_x, d_h0, d_weight, d_x.sum(0, keepdim=True) if wanted[3] else None


def _room_for(state: Tensor | None, wanted: bool) -> Tensor | None:
    return state.new_empty(state.shape) if wanted and state is not None else None
