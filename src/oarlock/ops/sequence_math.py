"""Arithmetic within each sequence."""

import torch
from torch import Size, Tensor

from oarlock.ir.types import LoD, Spec
from oarlock.kernels.ragged import Sequences, sequences_of
from oarlock.kernels.tensors import check_ids
from oarlock.ops.define import gradient, op
from oarlock.ops.shapes import agree, product, require, same


def _totals(values: Tensor, sequences: Sequences) -> Tensor:
    """For each row, the sum of its sequence. One running sum in single precision would drift in a long one."""
    wide = values.double()
    sums = wide.new_zeros(sequences.count).index_add_(0, sequences.owners, wide)
    return sums.to(values.dtype).index_select(0, sequences.owners)


def _require_scores(shape: tuple[int, ...]) -> None:
    require(agree(product(shape[1:]), 1), f"each row must be one number, but the shape is {list(shape)}")


def _softmax_shape(x: Spec) -> Spec:
    _require_scores(x.shape)
    return x


@op("sequence_softmax: X X.lod -> Out", _softmax_shape, lod="X")
def sequence_softmax(x: Tensor, lod: LoD) -> Tensor:
    _require_scores(x.shape)
    sequences, scores = sequences_of(x, lod), x.reshape(-1)
    peaks = scores.new_full((sequences.count,), -torch.inf).scatter_reduce_(
        0, sequences.owners, scores.detach(), "amax"
    )
    weights = (scores - peaks.index_select(0, sequences.owners)).exp()
    return (weights / _totals(weights, sequences)).view(x.shape)


@gradient("sequence_softmax")
def sequence_softmax_grad(lod: LoD, out: Tensor, d_out: Tensor) -> Tensor:
    expectation = _totals((out * d_out).reshape(-1), sequences_of(out, lod))
    return out * (d_out - expectation.view(out.shape))


@op("sequence_scatter: X Ids~ Ids.lod Updates -> Out _Places", same)
def sequence_scatter(x: Tensor, ids: Tensor, lod: LoD, updates: Tensor) -> tuple[Tensor, Tensor]:
    """Adds each sequence of updates to its own row of X, at the columns that the ids name."""
    sequences, width = sequences_of(ids, lod, "Ids"), product(x.shape[1:])
    require(sequences.count <= len(x), f"X has {len(x)} rows, but Ids has {sequences.count} sequences")
    require(ids.numel() == updates.numel() == len(ids), "Ids and Updates must have one number in each of as many rows")
    check_ids(ids, width, "index")
    places = sequences.owners * width + ids.reshape(-1)
    return x.reshape(-1).index_add(0, places, updates.reshape(-1)).view(x.shape), places


@gradient("sequence_scatter", view=True)
def sequence_scatter_grad(updates_shape: Size, places: Tensor, d_out: Tensor) -> tuple[Tensor, Tensor]:
    return d_out, d_out.reshape(-1).index_select(0, places).view(updates_shape)
