"""Metrics of a classifier."""

import functools
from typing import Any

import numpy as np

from oarlock.ir.variable import Variable
from oarlock.paddle.v2._evaluation import evaluate
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerOutput
from oarlock.paddle.v2._signal import Signal

__all__ = ["classification_error"]


class _Errors:
    def __init__(self, top_k: int) -> None:
        self._top_k, self._wrong, self._total = top_k, 0.0, 0.0

    def add(self, scores: Any, labels: Any, weights: Any = None) -> None:
        scores, labels = np.array(scores), np.array(labels)
        if self._top_k == 1:
            wrong = scores.argmax(1) != labels.ravel()
        else:
            wrong = (np.argsort(-scores, 1, kind="stable")[:, : self._top_k] != labels).all(1)
        weights = np.ones(len(wrong)) if weights is None else np.array(weights).ravel()
        self._wrong, self._total = self._wrong + weights @ wrong, self._total + weights.sum()

    def metrics(self, name: str) -> dict[str, float]:
        return {name: self._wrong / self._total if self._total else 0.0}


def classification_error(
    input: LayerOutput,
    label: LayerOutput,
    name: str | None = None,
    weight: LayerOutput | None = None,
    top_k: int | None = None,
    threshold: float | None = None,
) -> None:
    def measure(x: Signal, y: Signal, *weights: Signal) -> list[Variable]:
        return [x.rows, y.labels, *(each.rows for each in weights)]

    inputs = [input, label] if weight is None else [input, label, weight]
    evaluate(name_for(name, "classification_error_evaluator"), inputs, measure, functools.partial(_Errors, top_k or 1))
