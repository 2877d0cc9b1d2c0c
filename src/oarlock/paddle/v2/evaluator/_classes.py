"""Metrics of a classifier."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oarlock.errors import ArgumentError, RunError
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._arguments import real
from oarlock.paddle.v2._evaluation import add_evaluator
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerOutput, as_layer
from oarlock.paddle.v2._layer_value import LayerValue
from oarlock.paddle.v2.data_type import DataType, whole_number
from oarlock.paddle.v2.evaluator._rows import Mean, columns_of, with_weight
from oarlock.runtime.lod_tensor import LoDTensor

__all__ = ["classification_error", "precision_recall"]


def _is_sparse(label: LayerOutput) -> bool:
    return getattr(label.data_type, "type", None) in (DataType.SparseNonValue, DataType.SparseValue)


def measure_classes(x: LayerValue, y: LayerValue, *weights: LayerValue) -> list[Variable]:
    targets = y.ids if y.ids is not None else y.multi_hot if y.sparse else y.rows
    if y.ids is None and targets.shape[1] != x.rows.shape[1]:
        raise ArgumentError(f"'{x.origin}' scores {x.rows.shape[1]} classes, but '{y.origin}' has {targets.shape[1]}")
    return [x.rows, targets, *(each.rows for each in weights)]


def errors_in_rows(
    input: LayerOutput, label: LayerOutput, top_k: int | None, threshold: float | None
) -> Callable[..., np.ndarray]:
    """Returns a function from scores and labels, as `measure_classes` gives them, to each row's error."""
    best = 1 if top_k is None else whole_number("top_k", top_k)
    if not 1 <= best <= as_layer(input).size:
        raise ArgumentError(f"top_k must be from 1 to the size {input.size}, but got {top_k}")
    limit, is_sparse = 0.5 if threshold is None else real("threshold", threshold), _is_sparse(as_layer(label))

    def errors(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        if is_sparse:
            return ((scores >= limit) != (labels > 0)).mean(1)
        if labels.dtype.kind == "f":
            return ((scores > limit) != (labels > limit)).sum(1)
        if best == 1:
            return scores.argmax(1) != labels.ravel()
        return (np.argsort(-scores, 1, kind="stable")[:, :best] != labels).all(1)

    return errors


def classification_error(
    input: LayerOutput,
    label: LayerOutput,
    name: str | None = None,
    weight: LayerOutput | None = None,
    top_k: int | None = None,
    threshold: float | None = None,
) -> None:
    """Reports the mean error rate. A row with an id label is wrong unless the id is among its `top_k` columns.

    That holds for an input with a single column too.

    For other labels each column is compared with `threshold`. A row's error is then the share of wrong columns if the
    label is sparse, and their count if it is dense.
    """
    metric = functools.partial(Mean, errors_in_rows(input, label, top_k, threshold), 2)
    inputs = with_weight([input, label], weight)
    add_evaluator(name_for(name, "classification_error_evaluator"), inputs, measure_classes, metric)


class _Scores(NamedTuple):
    precision: float
    recall: float

    @property
    def f1(self) -> float:
        return 2 * self.precision * self.recall / ((self.precision + self.recall) or 1)

    def named(self, prefix: str, recall: str = "recall") -> dict[str, float]:
        return {f"{prefix}precision": self.precision, f"{prefix}{recall}": self.recall, f"{prefix}F1-score": self.f1}


class _Confusion:
    def __init__(self, classes: int, positive: int, many_labels: bool) -> None:
        self._classes, self._positive, self._many_labels = classes, positive, many_labels
        self._counts = np.zeros((3, classes))  # right, predicted and true

    def add(self, *measured: LoDTensor) -> None:
        scores, labels, weights = columns_of(measured, 2)
        if self._many_labels:
            predicted, true = scores >= 0.5, labels > 0
            self._counts += [weights @ each for each in (predicted & true, predicted, true)]
            return
        predicted, true = scores.argmax(1), labels.ravel()
        if (outside := true[(true < 0) | (true >= self._classes)]).size:
            raise RunError(f"precision_recall got the label {outside[0]}, which is outside 0 to {self._classes - 1}")
        counted = (true, weights * (predicted == true)), (predicted, weights), (true, weights)
        self._counts += [np.bincount(classes, amounts, self._classes) for classes, amounts in counted]

    def metrics(self, name: str) -> dict[str, float]:
        if self._positive >= 0:
            return _scores(self._counts[:, [self._positive]]).named(f"{name}.", "recal")
        macro, micro = _scores(self._counts), _scores(self._counts.sum(1, keepdims=True))
        found = macro.named(f"{name}.", "recal") | macro.named(f"{name}.macro-average-")
        if self._many_labels:
            return found | micro.named(f"{name}.micro-average-")
        return found | {f"{name}.micro-average-precision": micro.precision}


def _scores(counts: np.ndarray) -> _Scores:
    """Averages precision and recall over the columns of `counts`. A ratio of 0 / 0 counts as 1."""
    right, cases = counts[0], counts[1:]
    return _Scores(*np.divide(right, cases, out=np.ones_like(cases), where=cases > 0).mean(1))


def precision_recall(
    input: LayerOutput,
    label: LayerOutput,
    positive_label: int | None = None,
    weight: LayerOutput | None = None,
    name: str | None = None,
) -> None:
    """Reports precision, recall and F1. The key `recal` is v2's spelling.

    The label is an id or a sparse set of classes. With a set, a class counts as predicted if its score is at least 0.5.

    Differs: Without `positive_label`, `precision`, `recal` and `F1-score` are the macro averages; v2 left them unset.
    """
    inputs = with_weight([input, label], weight)
    positive = -1 if positive_label is None else whole_number("positive_label", positive_label)
    if not -1 <= positive < input.size:
        raise ArgumentError(f"positive_label must be from 0 to {input.size - 1}, but got {positive_label}")

    def measure(x: LayerValue, y: LayerValue, *weights: LayerValue) -> list[Variable]:
        return measure_classes(x, y, *weights) if y.sparse else [x.rows, y.labels, *(each.rows for each in weights)]

    metric = functools.partial(_Confusion, input.size, positive, _is_sparse(label))
    add_evaluator(name_for(name, "precision_recall_evaluator"), inputs, measure, metric)
