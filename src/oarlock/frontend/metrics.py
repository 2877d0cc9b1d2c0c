"""What the metrics of fluid and of Paddle 2 share."""

import numpy as np

from oarlock.errors import ArgumentError


def require_same_size(preds: np.ndarray, labels: np.ndarray) -> None:
    if preds.size != labels.size:
        raise ArgumentError(f"there are {preds.size} predictions, but {labels.size} labels")


def count_scores(preds: np.ndarray, labels: np.ndarray, positives: np.ndarray, negatives: np.ndarray) -> None:
    """Adds the second column of the predictions to the histogram of its label's class, in place."""
    true, last = labels.reshape(-1) != 0, len(positives) - 1
    if preds.ndim != 2 or preds.shape[1] < 2 or len(preds) != len(true):
        raise ArgumentError(f"preds must be [{len(true)}, 2] for these labels, but is {list(preds.shape)}")
    buckets = np.trunc(preds[:, 1].astype("float64") * last)
    if not ((buckets >= 0) & (buckets <= last)).all():
        raise ArgumentError("preds must be probabilities, from 0 to 1")
    np.add.at(positives, buckets[true].astype(int), 1)
    np.add.at(negatives, buckets[~true].astype(int), 1)


def trapezoid_area(x1: float, x2: float, y1: float, y2: float) -> float:
    return abs(x2 - x1) * (y1 + y2) / 2
