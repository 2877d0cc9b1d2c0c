"""One row for each sequence."""

from typing import Any

import torch
from torch import Size, Tensor

from oarlock.ir.types import LoD, Spec, VarType
from oarlock.kernels import segments
from oarlock.kernels.ragged import from_offsets, sequences_of
from oarlock.ops.define import gradient, op
from oarlock.ops.shapes import require

_POOL_TYPES = (*segments.POWERS, "MAX", "FIRST", "LAST")


def _pool_shape(x: Spec, *, pooltype: str, **_: Any) -> tuple[Spec, Spec]:
    require(pooltype in _POOL_TYPES, f"the pool type must be one of {', '.join(_POOL_TYPES)}, but got {pooltype!r}")
    out = x.reshaped(-1, *x.shape[1:])
    return out.with_lod(max(x.lod_level - 1, 0)), Spec(out.shape, VarType.INT32)


@op("sequence_pool: X X.lod -> Out MaxIndex~ Out.lod", _pool_shape)
def sequence_pool(
    x: Tensor, x_lod: LoD, *, pooltype: str = "AVERAGE", pad_value: float = 0.0, is_test: bool = False
) -> tuple[Tensor, Tensor, LoD]:
    """Pools the innermost sequences. An empty one gives `pad_value`."""
    sequences, rows = sequences_of(x, x_lod), x.reshape(len(x), x.shape[1:].numel())
    shape = (sequences.count, *x.shape[1:])
    if pooltype == "MAX":
        out, winners = segments.largest(rows, sequences, pad_value)
        return out.view(shape), winners.view(shape), x_lod[:-1]
    if pooltype in ("FIRST", "LAST"):
        out = segments.ends(rows, sequences, pooltype == "LAST", pad_value)
    else:
        out = segments.total(rows, sequences, segments.POWERS[pooltype], pad_value)
    return out.view(shape), x.new_empty(0, dtype=torch.int32), x_lod[:-1]


@gradient("sequence_pool")
def sequence_pool_grad(x_shape: Size, x_lod: LoD, max_index: Tensor, d_out: Tensor, *, pooltype: str) -> Tensor:
    sequences = from_offsets(x_lod[-1], d_out.device)
    d_out = d_out.reshape(sequences.count, x_shape[1:].numel())
    if pooltype == "MAX":
        return segments.largest_grad(d_out, sequences, max_index.view(d_out.shape)).view(x_shape)
    if pooltype in ("FIRST", "LAST"):
        return segments.ends_grad(d_out, sequences, pooltype == "LAST").view(x_shape)
    return segments.total_grad(d_out, sequences, segments.POWERS[pooltype]).view(x_shape)
