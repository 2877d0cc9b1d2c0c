"""v2's ways to choose among the steps of sequences. Choices are rows of floats, each of which ends at its first -1."""

from typing import Any

import numpy as np
from torch import Tensor

from oarlock.ir.types import LoD, Spec
from oarlock.kernels import ragged
from oarlock.kernels.ragged import offsets_of, sequences_of
from oarlock.ops.define import gradient, op
from oarlock.ops.sequence_rows import chosen_rows_grad
from oarlock.ops.shapes import require


def _some_rows(x: Spec, *_: Any) -> Spec:
    return x.reshaped(-1, *x.shape[1:]).with_lod(x.lod_level)


def _choices(given: Tensor, count: int, noun: str) -> np.ndarray:
    require(len(given) == count, f"there are {len(given)} rows of {noun}, but {count} sequences")
    return given.detach().long().cpu().numpy()


def _before_the_end(*choices: np.ndarray) -> np.ndarray:
    return np.logical_and.accumulate(np.all([each != -1 for each in choices], 0), 1)


@op("v2_sequence_slices: X X.lod Starts?~ Ends?~ -> Out Out.lod _Rows", _some_rows)
def sequence_slices(x: Tensor, lod: LoD, starts: Tensor | None, ends: Tensor | None) -> tuple[Tensor, LoD, Tensor]:
    """Each choice cuts a new sequence out of an innermost one. Ends are inclusive."""
    sequences = sequences_of(x, lod)
    count, lengths = sequences.count, sequences.lengths[:, None]
    firsts, lasts = np.broadcast_arrays(
        0 if starts is None else _choices(starts, count, "starts"),
        lengths - 1 if ends is None else _choices(ends, count, "ends"),
    )
    used = _before_the_end(firsts, lasts)
    if (outside := np.argwhere(used & ((firsts < 0) | (lasts < firsts) | (lasts >= lengths)))).size:
        at = tuple(outside[0])
        raise ValueError(
            f"sequence {at[0]} has {lengths[at[0], 0]} steps, so no slice from {firsts[at]} to {lasts[at]}"
        )
    sizes = (lasts - firsts + 1)[used]
    rows = sequences.tensor(ragged.ranges((sequences.offsets[:-1, None] + firsts)[used], sizes))
    slices_before = offsets_of(used.sum(1))
    outer = [tuple(slices_before[at] for at in level) for level in lod[:-1]]
    return x.index_select(0, rows), (*outer, offsets_of(sizes)), rows


@op("v2_chosen_sequences: X X.lod Chosen~ -> Out Out.lod _Rows", _some_rows)
def chosen_sequences(x: Tensor, lod: LoD, chosen: Tensor) -> tuple[Tensor, LoD, Tensor]:
    """Keeps some sub-sequences of each sample."""
    sequences, samples = sequences_of(x, lod), ragged.from_offsets(lod[0], x.device)
    wanted = _choices(chosen, samples.count, "indices")
    used = _before_the_end(wanted)
    if (outside := np.argwhere(used & ((wanted < 0) | (wanted >= samples.lengths[:, None])))).size:
        at = tuple(outside[0])
        raise ValueError(f"sample {at[0]} has {samples.lengths[at[0]]} sub-sequences, so none at {wanted[at]}")
    kept, inner = ragged.select(lod[1:], (samples.offsets[:-1, None] + wanted)[used])
    rows = sequences.tensor(kept)
    return x.index_select(0, rows), (offsets_of(used.sum(1)), *inner), rows


gradient("v2_sequence_slices", "v2_chosen_sequences")(chosen_rows_grad)


@op("v2_best_steps: X X.lod -> Out~", lambda x, *, k: x.reshaped(-1, k).with_lod(0), grad=False)
def best_steps(x: Tensor, lod: LoD, *, k: int = 1) -> Tensor:
    """Of each innermost sequence, the steps with the highest scores. The earlier of two equals comes first."""
    sequences = sequences_of(x, lod)
    by_score = x.reshape(-1).argsort(descending=True, stable=True)
    ranked = by_score[sequences.owners[by_score].argsort(stable=True)]
    best, kept = x.new_full((sequences.count, k), -1), sequences.positions < k
    best[sequences.owners[kept], sequences.positions[kept]] = sequences.positions[ranked[kept]].to(x.dtype)
    return best
