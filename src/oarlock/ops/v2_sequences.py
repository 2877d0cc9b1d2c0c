"""v2's ways to regroup the rows of sequences, which fluid lacks."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from oarlock.ir.types import LoD, Spec
from oarlock.kernels.context import BLOCK_ROWS, context_of
from oarlock.kernels.ragged import offsets_of, sequences_of
from oarlock.ops.define import gradient, op
from oarlock.ops.lod import lod_reset_grad
from oarlock.ops.shapes import product, require


@op("v2_sequence_windows: X X.lod -> Out Out.lod", lambda x, **_: x.with_lod(2), view=True)
def sequence_windows(x: Tensor, lod: LoD, *, stride: int = 1, from_end: bool = False) -> tuple[Tensor, LoD]:
    """Cuts each sequence into sub-sequences of `stride` rows. The short one comes last, or `from_end` first."""
    lengths = sequences_of(x, lod).lengths
    counts = -(-lengths // stride)
    sizes, ends, filled = np.full(counts.sum(), stride), counts.cumsum(), counts > 0
    sizes[(ends - counts if from_end else ends - 1)[filled]] -= (counts * stride - lengths)[filled]
    return x, (offsets_of(counts), offsets_of(sizes))


@op("v2_rows_as_sequences: X -> Out Out.lod", lambda x: x.with_lod(1), view=True)
def rows_as_sequences(x: Tensor) -> tuple[Tensor, LoD]:
    return x, (tuple(range(len(x) + 1)),)


gradient("v2_sequence_windows", "v2_rows_as_sequences", view=True)(lod_reset_grad)


@op("v2_entries_as_rows: X Columns~ Columns.lod -> Out", lambda x, _: x.reshaped(-1, -1).with_lod(0), view=True)
def entries_as_rows(x: Tensor, columns: Tensor, lod: LoD) -> Tensor:
    """X has a value for each entry of a sparse matrix, whose rows have equally many."""
    rows = sequences_of(columns, lod)
    fewest = rows.lengths.min(initial=rows.longest)
    require(0 < fewest == rows.longest, f"rows must select equally many columns, but select {fewest} to {rows.longest}")
    return x.reshape(rows.count, rows.longest)


def _context_shape(x: Spec, padding: Spec | None, *, contextLength: int, **_: Any) -> Spec:
    return x.reshaped(x.shape[0], product((contextLength, x.shape[1])))


@op("v2_context: X X.lod PaddingData? -> Out", _context_shape, lod="X")
def context_windows(
    x: Tensor, lod: LoD, padding: Tensor | None, *, contextLength: int = 1, contextStart: int = 0
) -> Tensor:
    """What sequence_conv multiplies by its filter."""
    context = context_of(sequences_of(x, lod), contextStart, contextLength)
    return torch.cat(list(context.windows(x, 0 if padding is None else padding)))


@gradient("v2_context")
def context_windows_grad(
    x: Tensor, lod: LoD, padding: Tensor | None, d_out: Tensor, *, contextLength: int, contextStart: int
) -> tuple[Tensor, Tensor | None]:
    context = context_of(sequences_of(x, lod), contextStart, contextLength)
    return context.pull_back(
        x, d_out.clone(memory_format=torch.contiguous_format).split(BLOCK_ROWS), padding is not None
    )
