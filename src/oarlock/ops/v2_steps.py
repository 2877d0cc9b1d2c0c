"""What v2's recurrences need of a LoD, beyond Paddle's own operators."""

import itertools

import numpy as np
import torch
from torch import Tensor

from oarlock.ir.types import LoD
from oarlock.kernels import ragged
from oarlock.ops.define import gradient, op
from oarlock.ops.shapes import same


@op("v2_whole_sequences: X X.lod -> Out Out.lod", lambda x: x.with_lod(1), view=True)
def whole_sequences(x: Tensor, lod: LoD) -> tuple[Tensor, LoD]:
    """Joins the sub-sequences of each sample."""
    ragged.require_lod(x, lod)
    return x, (tuple(lod[-1][each] for each in lod[0]),) if len(lod) > 1 else lod


@op("v2_require_steps: X X.lod Y~ Y.lod -> Out", same, lod="X", view=True)
def require_steps(x: Tensor, lod: LoD, y: Tensor, y_lod: LoD) -> Tensor:
    """Each sample must have as many steps in X as in Y."""
    if lod[0] != y_lod[0]:
        pairs = itertools.zip_longest(np.diff(y_lod[0]), np.diff(lod[0]))
        sample, (first, own) = next((at, pair) for at, pair in enumerate(pairs) if pair[0] != pair[1])
        raise ValueError(f"sample {sample} has {first} steps in one input of the group, but {own} in another")
    return x


@gradient("v2_whole_sequences", "v2_require_steps", view=True)
def same_rows_grad(d_out: Tensor) -> Tensor:
    return d_out


@op("v2_reverse_steps: X X.lod -> Out Out.lod", same)
def reverse_steps(x: Tensor, lod: LoD) -> tuple[Tensor, LoD]:
    """Reverses the outermost sequences, whose steps have several rows if they are a sparse matrix's entries."""
    samples = ragged.from_offsets(lod[0], x.device)
    mirrored = np.repeat(samples.offsets[:-1] + samples.offsets[1:] - 1, samples.lengths) - np.arange(samples.rows)
    rows, inner = ragged.select(lod[1:], mirrored)
    return x.index_select(0, torch.from_numpy(rows).to(x.device)), (lod[0], *inner)
