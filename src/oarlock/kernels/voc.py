"""PASCAL VOC's scoring of one class's detections, which are rows of class, score and coordinates."""

import numpy as np

from oarlock.kernels.boxes import best_first, overlaps


def outcomes_of(found: np.ndarray, truth: np.ndarray, counted: np.ndarray, threshold: float) -> np.ndarray:
    """Rows of score, and 1 for the first detection of a true box or else 0. Those of uncounted boxes are left out."""
    if not len(truth):
        return np.column_stack([found[:, 1], np.zeros_like(found[:, 1])])
    found = found[best_first(found[:, 1])]
    overlap = np.nan_to_num(overlaps(found[:, 2:].clip(0, 1), truth[:, -4:], 0))
    nearest, close = overlap.argmax(1), overlap.max(1) > threshold
    hits = np.zeros_like(found[:, 1])
    hits[np.flatnonzero(close)[np.unique(nearest[close], return_index=True)[1]]] = 1
    return np.column_stack([found[:, 1], hits])[~close | counted[nearest]]


def average_precision(outcomes: np.ndarray, count: int, integral: bool) -> float:
    hits = outcomes[best_first(outcomes[:, 0]), 1].astype(float)
    precision = hits.cumsum() / np.arange(1, len(hits) + 1)
    if integral:
        return float(precision @ hits) / max(count, 1)
    recall = (hits.cumsum() / max(count, 1)).astype(outcomes.dtype).astype(float)
    return sum(precision[recall >= tenths / 10].max(initial=0) for tenths in range(11)) / 11
