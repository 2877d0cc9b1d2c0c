"""The parts of v2's costs that fluid has no operator for."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from oarlock.ir.types import LoD, Spec, VarType
from oarlock.kernels import ctc
from oarlock.kernels.ragged import Sequences, sequences_of
from oarlock.kernels.tensors import check_ids, to_numpy
from oarlock.ops.define import gradient, op
from oarlock.ops.shapes import require, same


@op("v2_weigh: X Weight~ -> Out", same, lod="X")
def weigh(x: Tensor, weight: Tensor) -> Tensor:
    require(len(x) == len(weight), f"the cost has {len(x)} rows, but its weight has {len(weight)}")
    return x * weight


def _column(x: Spec, *_: Any, **__: Any) -> Spec:
    return Spec((-1, 1), x.dtype)


def _alignable(sequences: Sequences, label: np.ndarray, labels: Sequences) -> Tensor:
    """A blank must come between equal tokens, and takes a step."""
    repeats = (label == np.roll(label, 1)) & (to_numpy(labels.positions) > 0)
    blanks = np.bincount(to_numpy(labels.owners)[repeats], minlength=labels.count)
    return sequences.tensor(labels.lengths + blanks <= sequences.lengths)[:, None]


@op("v2_ctc: X X.lod Label~ Label.lod -> Loss _Slopes", _column)
def ctc_of_probabilities(
    x: Tensor, lod: LoD, label: Tensor, label_lod: LoD, *, norm_by_times: bool = False, wanted: Sequence[bool]
) -> tuple[Tensor, Tensor | None]:
    """The blank is last. Unlike warpctc it leaves the rows unnormalised, so the kernel's softmax is undone."""
    sequences, labels, blank = sequences_of(x, lod), sequences_of(label, label_lod, "the label"), x.shape[1] - 1
    counts = sequences.count, labels.count
    require(counts[0] == counts[1], f"the input has {counts[0]} sequences, but the label has {counts[1]}")
    require(not (x < 0).any(), "the input must hold probabilities, but some are negative; warp_ctc takes logits")
    check_ids(label, blank, "label")
    chances, tokens = x.clamp(min=torch.finfo(x.dtype).tiny), label.reshape(-1)
    logits, alignable = chances.log(), _alignable(sequences, to_numpy(tokens), labels)
    loss, slopes = ctc.losses(logits, sequences, tokens, labels, blank, wanted[1])
    loss = loss.index_add(0, sequences.owners, logits.logsumexp(1, keepdim=True), alpha=-1).where(alignable, 0)
    if slopes is None:
        return loss, None
    return loss, ((slopes - logits.log_softmax(1).exp()) / chances).where(alignable[sequences.owners], 0)


@gradient("v2_ctc", last=True)
def ctc_of_probabilities_grad(lod: LoD, slopes: Tensor, d_loss: Tensor, *, norm_by_times: bool) -> Tensor:
    sequences = sequences_of(slopes, lod)
    if norm_by_times:
        d_loss = d_loss / sequences.tensor(np.maximum(sequences.lengths, 1))[:, None]
    return slopes * d_loss[sequences.owners]


@op(
    "v2_draw_classes: X~ Chances~ -> Out~",
    lambda x, _, count: Spec((x.shape[0], count), VarType.INT64),
    grad=False,
    random=True,
)
def draw_classes(x: Tensor, chances: Tensor, *, count: int = 1) -> Tensor:
    """`count` for each row, which may repeat."""
    return torch.multinomial(chances, len(x) * count, replacement=True).view(len(x), count)


@op("v2_nce_of_sets: X Label~ Label.lod Weight Bias? Negatives~ Chances~ -> Cost", _column)
def nce_of_sets(
    x: Tensor, label: Tensor, lod: LoD, weight: Tensor, bias: Tensor | None, negatives: Tensor, chances: Tensor
) -> Tensor:
    """As nce, but each row has a sequence of true classes."""
    sets, count = sequences_of(label, lod, "the label"), negatives.shape[1]
    require(sets.count == len(x), f"the input has {len(x)} rows, but label has {sets.count}")
    check_ids(label, len(weight), "label")

    def log_odds(rows: Tensor, classes: Tensor) -> Tensor:
        logits = torch.linalg.vecdot(weight[classes], rows[:, None])
        logits = logits if bias is None else logits + bias.take(classes)
        return functional.logsigmoid(logits) - (chances[classes].to(x.dtype) * count).log()

    of_noise = -functional.logsigmoid(-log_odds(x, negatives)).sum(1, keepdim=True)
    return of_noise.index_add(0, sets.owners, functional.logsigmoid(log_odds(x[sets.owners], label)), alpha=-1)
