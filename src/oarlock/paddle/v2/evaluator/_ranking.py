"""Ranking metrics. A row's score is its last column."""

import numpy as np

from oarlock.errors import RunError
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._arguments import one_column
from oarlock.paddle.v2._evaluation import add_evaluator
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerOutput
from oarlock.paddle.v2._layer_value import LayerValue
from oarlock.paddle.v2.evaluator._rows import columns_of, with_weight
from oarlock.runtime.lod_tensor import LoDTensor

__all__ = ["auc", "pnpair"]

_LAST_BIN = np.float32(2**24 - 1)
_BATCHES_KEPT = 4096


class _Curve:
    """A histogram of scores for the ROC curve. It has v2's 2^24 bins, but stores only those in use."""

    def __init__(self) -> None:
        self._parts = [np.zeros((3, 0))]  # each column is a bin, its negative weight and its positive weight

    def add(self, *measured: LoDTensor) -> None:
        scores, labels, weights = columns_of(measured, 2)
        scores, positive = scores[:, -1], labels.ravel().astype(np.int64) != 0
        if (outside := scores[~((scores >= 0) & (scores <= 1))]).size:
            raise RunError(f"auc needs probabilities, from 0 to 1, but got {outside[0]:g}")
        self._parts.append(np.array([np.floor(scores * _LAST_BIN), weights * ~positive, weights * positive]))
        if len(self._parts) > _BATCHES_KEPT:
            self._parts = [self._merged()]

    def _merged(self) -> np.ndarray:
        bins, *weights = np.concatenate(self._parts, 1)
        distinct, places = np.unique(bins, return_inverse=True)
        return np.array([distinct, *(np.bincount(places, each) for each in weights)])

    def metrics(self, name: str) -> dict[str, float]:
        _, negative, positive = self._merged()
        pairs = negative.sum() * positive.sum()
        return {name: positive @ (negative.cumsum() - negative / 2) / pairs if pairs > 0 else 0.0}


def auc(input: LayerOutput, label: LayerOutput, name: str | None = None, weight: LayerOutput | None = None) -> None:
    """Reports the area under the ROC curve. Any label but 0 is positive. If all labels are alike, the area is 0."""

    def measure(x: LayerValue, y: LayerValue, *weights: LayerValue) -> list[Variable]:
        if y.ids is None:
            one_column("a label of numbers", label)
        return [x.rows, y.rows if y.ids is None else y.ids, *(each.rows for each in weights)]

    add_evaluator(name_for(name, "auc_evaluator"), with_weight([input, label], weight), measure, _Curve)


class _Pairs:
    def __init__(self) -> None:
        self._parts = [np.zeros((4, 0))]

    def add(self, *measured: LoDTensor) -> None:
        scores, labels, queries, weights = columns_of(measured, 3)
        self._parts.append(np.array([scores[:, -1], labels.ravel(), queries.ravel(), weights]))

    def metrics(self, name: str) -> dict[str, float]:
        rows = np.concatenate(self._parts, 1)
        scores, labels, queries, weights = rows[:, rows[2].argsort()]
        ends = queries.searchsorted(queries, "right")
        first, gap, right, wrong = np.arange(len(queries)), 1, 0.0, 0.0
        # One distance at a time, because all the pairs of a pass may not fit in memory.
        while (first := first[first + gap < ends[first]]).size:
            second, gap = first + gap, gap + 1
            agreement = (scores[first] - scores[second]) * (labels[first] - labels[second])
            shared = (weights[first] + weights[second]) / 2
            right, wrong = right + shared @ (agreement > 0), wrong + shared @ (agreement < 0)
        return {name: right / wrong if wrong > 0 else right}


def pnpair(
    input: LayerOutput,
    label: LayerOutput,
    query_id: LayerOutput,
    weight: LayerOutput | None = None,
    name: str | None = None,
) -> None:
    """Reports the ratio of correctly to wrongly ordered pairs within each query, across batches.

    If no pair is wrong, it reports the number of correct ones.
    """

    def measure(x: LayerValue, y: LayerValue, query: LayerValue, *weights: LayerValue) -> list[Variable]:
        return [x.rows, y.labels, query.labels, *(each.rows for each in weights)]

    add_evaluator(name_for(name, "pnpair_evaluator"), with_weight([input, label, query_id], weight), measure, _Pairs)
