"""Scores detections against the true boxes, as PASCAL VOC does."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oarlock.ir.types import LoD, Spec, VarType
from oarlock.kernels import per_image
from oarlock.kernels.boxes import best_first, overlaps
from oarlock.kernels.tensors import to_numpy
from oarlock.ops.define import op
from oarlock.ops.shapes import require

_NO_OUTCOMES = np.empty((0, 2), np.float32)


def _shape(found: Spec, truth: Spec, *_: Any, class_num: int, ap_type: str, **__: Any) -> tuple[Spec, ...]:
    require(found.admits((-1, 6)), "detections must be rows of class, score and four coordinates")
    fits = truth.admits((-1, 5)) or truth.admits((-1, 6))
    require(fits, "labels must be rows of class, optionally difficulty, and four coordinates")
    require(class_num > 0, "class_num must be the number of classes")
    require(ap_type in ("integral", "11point"), f"ap_version must be 'integral' or '11point', but got {ap_type!r}")
    outcomes = found.reshaped(-1, 2).with_lod(1)
    return found.reshaped(1), Spec((class_num, 1), VarType.INT32), outcomes, outcomes


def _outcomes(found: np.ndarray, truth: np.ndarray, counted: np.ndarray, threshold: float) -> np.ndarray:
    """Rows of score, and 1 for the first detection of a true box or else 0. Those of uncounted boxes are left out."""
    if not len(truth):
        return np.column_stack([found[:, 1], np.zeros_like(found[:, 1])])
    found = found[best_first(found[:, 1])]
    overlap = np.nan_to_num(overlaps(found[:, 2:].clip(0, 1), truth[:, -4:], 0))
    nearest, close = overlap.argmax(1), overlap.max(1) > threshold
    hits = np.zeros_like(found[:, 1])
    hits[np.flatnonzero(close)[np.unique(nearest[close], return_index=True)[1]]] = 1
    return np.column_stack([found[:, 1], hits])[~close | counted[nearest]]


def _average_precision(outcomes: np.ndarray, count: int, integral: bool) -> float:
    hits = outcomes[best_first(outcomes[:, 0]), 1].astype(float)
    precision = hits.cumsum() / np.arange(1, len(hits) + 1)
    if integral:
        return float(precision @ hits) / max(count, 1)
    recall = (hits.cumsum() / max(count, 1)).astype(outcomes.dtype).astype(float)
    return sum(precision[recall >= tenths / 10].max(initial=0) for tenths in range(11)) / 11


@op(
    "detection_map: DetectRes~ DetectRes.lod Label~ Label.lod HasState?~ PosCount?~ TruePos?~ TruePos.lod? FalsePos?~"
    " -> MAP~ AccumPosCount~ AccumTruePos~ AccumTruePos.lod AccumFalsePos~ AccumFalsePos.lod",
    _shape,
    grad=False,
)
def detection_map(
    found: Tensor,
    found_lod: LoD,
    truth: Tensor,
    lod: LoD,
    has_state: Tensor | None,
    earlier_counts: Tensor | None,
    earlier_hits: Tensor | None,
    earlier_lod: LoD,
    earlier_misses: Tensor | None,
    *,
    class_num: int = 0,
    background_label: int = 0,
    overlap_threshold: float = 0.5,
    evaluate_difficult: bool = True,
    ap_type: str = "integral",
) -> tuple[Any, ...]:
    """The states are each class's number of true boxes, and its outcomes. The misses only mirror the hits."""
    counts: Counter[int] = Counter()
    outcomes: defaultdict[int, list[np.ndarray]] = defaultdict(lambda: [_NO_OUTCOMES])
    if has_state is not None and earlier_counts is not None and earlier_hits is not None and has_state.any():
        counts.update(dict(enumerate(to_numpy(earlier_counts).ravel().tolist())))
        for label, rows in enumerate(per_image.split(earlier_hits, earlier_lod, "TruePos")):
            outcomes[label].append(rows)

    truths = per_image.split(truth, lod, "Label")
    nothing = found.numel() == 1  # how multiclass_nms says that the whole batch has no detections
    detected = (
        [np.empty((0, 6))] * len(truths) if nothing else per_image.split(found, found_lod, "DetectRes", len(truths))
    )
    for rows, boxes in zip(detected, truths):
        labels, true_labels = rows[:, 0].astype(int), boxes[:, 0].astype(int)
        counted = (np.abs(boxes[:, 1]) < 1e-6) | (evaluate_difficult or boxes.shape[1] == 5)
        counts.update(true_labels[counted].tolist())
        for label in np.unique(labels).tolist():
            own = true_labels == label
            outcomes[label].append(_outcomes(rows[labels == label], boxes[own], counted[own], overlap_threshold))

    # Paddle compares background_label with a class's number of boxes, not with its label.
    scores = [
        _average_precision(np.concatenate(outcomes[label]), count, ap_type == "integral")
        for label, count in counts.items()
        if count != background_label
    ]
    hits, hit_lod = per_image.joined([np.concatenate(outcomes[label]) for label in range(class_num)], found)
    misses = torch.stack([hits[:, 0], 1 - hits[:, 1]], 1)
    totals = per_image.sent([[counts[label]] for label in range(class_num)], found, torch.int32)
    return found.new_tensor([sum(scores) / max(len(scores), 1)]), totals, hits, hit_lod, misses, hit_lod
