"""The area under the ROC or the precision-recall curve, from histograms of the scores of positives and negatives."""

from typing import Any

import torch
from torch import Tensor

from oarlock.ir.types import Spec, VarType
from oarlock.ops.define import op
from oarlock.ops.shapes import agree, product, require, require_rank

CURVES = ("ROC", "PR")


def area_under(curve: str, pos: Any, neg: Any) -> Any:
    """By trapezoids, from the counts at rising scores: float arrays or tensors. Precision starts at 1."""
    hits, alarms = pos.sum() - pos.cumsum(0), neg.sum() - neg.cumsum(0)  # above each bin
    if curve == "ROC":
        return (neg * (hits + pos / 2)).sum() / (pos.sum() * neg.sum()).clip(min=1)
    before = 1 - alarms / (hits + alarms).clip(min=1)
    after = (hits + pos) / (hits + pos + alarms + neg).clip(min=1)
    return (pos * (before + after) / 2).sum() / pos.sum().clip(min=1)


def _auc_shape(predict: Spec, label: Spec, pos: Spec, neg: Spec, _: Any, **attrs: Any) -> tuple[Spec, Spec, Spec]:
    require_rank(predict, 2)
    require(predict.shape[1] <= 2, f"auc is for two classes, but each row has {predict.shape[1]} scores")
    rows, labels = predict.shape[0], product(label.shape)
    require(agree(rows, labels), f"there are {rows} predictions, but {labels} labels")
    require(attrs["curve"] in CURVES, f"curve must be ROC or PR, but is {attrs['curve']!r}")
    require(attrs["num_thresholds"] >= 1, "num_thresholds must be positive")
    require(attrs["slide_steps"] >= 0, "slide_steps cannot be negative")
    return Spec((1,), VarType.FP64), pos, neg


def _counted(state: Tensor, batch: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """The state after a batch, and the histogram that the area is taken from."""
    flat, width = state.flatten().clone(), len(batch)
    if steps == 0:
        flat[:width] += batch
        return flat.view(state.shape), flat[:width]
    if len(flat) == steps * width:  # up to 1.6 it is the last batches, oldest first
        flat = torch.cat([flat[width:], batch])
        return flat.view(state.shape), flat.view(steps, width).sum(0)
    # Later it is a ring of the last batches, then their sum, then the count of batches.
    require(len(flat) == (steps + 1) * width + 1, "the statistics do not fit num_thresholds and slide_steps")
    rows, turn = flat[:-1].view(steps + 1, width), flat[-1:] % steps
    rows[steps] += batch - rows[turn][0]
    rows[turn] = batch
    flat[-1:] += 1
    return flat.view(state.shape), rows[steps]


@op("auc: Predict Label StatPos StatNeg InsTagWeight? -> AUC StatPosOut StatNegOut", _auc_shape, grad=False)
def auc(
    predict: Tensor,
    label: Tensor,
    stat_pos: Tensor,
    stat_neg: Tensor,
    ins_tag_weight: Tensor | None,
    *,
    curve: str = "ROC",
    num_thresholds: int = 4095,
    slide_steps: int = 1,
) -> tuple[Tensor, Tensor, Tensor]:
    """The last column is the score. A row is left out if its label is negative, or its or the batch's weight is 0."""
    scores, labels = predict[:, -1], label.reshape(len(predict))
    require(bool(((scores >= 0) & (scores <= 1)).all()), "each score must be a probability, from 0 to 1")
    bins = (scores * num_thresholds).long()
    if ins_tag_weight is not None:
        require(ins_tag_weight.numel() in (1, len(labels)), "InsTagWeight must have one value, or one for each row")
        labels = labels.masked_fill(ins_tag_weight.flatten() == 0, -1)
    (stat_pos, pos), (stat_neg, neg) = (
        _counted(state, bins.new_zeros(num_thresholds + 1).index_add(0, bins, chosen.long()), slide_steps)
        for state, chosen in ((stat_pos, labels > 0), (stat_neg, labels == 0))
    )
    return area_under(curve, pos.double(), neg.double()).view(1), stat_pos, stat_neg
