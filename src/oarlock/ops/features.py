"""Features that are worked out from a row's position, or from its counts of shows and clicks."""

from typing import Any

import torch
from torch import Tensor

from oarlock.ir.types import LoD, Spec
from oarlock.kernels import ragged
from oarlock.ops.define import gradient, op
from oarlock.ops.shapes import agree, require, require_rank


def _encoded_shape(x: Spec, **_: Any) -> Spec:
    require_rank(x, 2, 3)
    require(x.shape[-1] < 0 or x.shape[-1] % 2 == 0, f"the last axis must have an even size, but has {x.shape[-1]}")
    return x


@op("add_position_encoding: X X.lod -> Out", _encoded_shape, lod="X")
def add_position_encoding(x: Tensor, lod: LoD, *, alpha: float = 1.0, beta: float = 1.0) -> Tensor:
    """The first half of the features get sines, and the second half cosines."""
    steps = ragged.sequences_of(x, lod).positions if x.dim() == 2 else torch.arange(x.shape[1], device=x.device)
    half = x.shape[-1] // 2
    powers = torch.linspace(0 if half > 1 else 1, 1, half, dtype=torch.float64, device=x.device)
    angles = steps[:, None] / 10000**powers
    return alpha * x + beta * torch.cat([angles.sin(), angles.cos()], 1).to(x.dtype)


def _cvm_shape(x: Spec, counts: Spec, *, use_cvm: bool) -> Spec:
    require_rank(x, 2)
    require(counts.rank == 2 and agree(counts.shape[1], 2), "cvm must have two columns: the shows and the clicks")
    require(not 0 <= x.shape[1] < 2, "the input must begin with two columns: the shows and the clicks")
    return x if use_cvm or x.shape[1] < 0 else x.reshaped(x.shape[0], x.shape[1] - 2)


@op("cvm: X X.lod CVM~ -> Y", _cvm_shape, lod="X", view=True)
def cvm(x: Tensor, lod: LoD, counts: Tensor, *, use_cvm: bool = True) -> Tensor:
    if not use_cvm:
        return x[:, 2:]
    shows, clicks = x[:, :2].log1p().split(1, 1)
    return torch.cat([shows, clicks - shows, x[:, 2:]], 1)


@gradient("cvm")
def cvm_grad(lod: LoD, counts: Tensor, d_y: Tensor, *, use_cvm: bool) -> Tensor:
    """In place of a gradient the first two columns get the counts, for an embedding to add up."""
    sequences = ragged.from_offsets(lod[0], d_y.device) if ragged.own_lod(d_y, lod) else None
    needed = sequences.count if sequences else len(d_y)
    require(len(counts) >= needed, f"cvm needs a row for each of {needed} instances, but has {len(counts)}")
    counts = counts[sequences.owners] if sequences else counts[:needed]
    return torch.cat([counts.to(d_y.dtype), d_y[:, 2 * use_cvm :]], 1)
