"""2.x's metrics, which add up their counts over many batches."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import apply, choice
from oarlock.frontend.metrics import count_scores, require_same_size, trapezoid_area
from oarlock.ir.variable import Variable
from oarlock.ops.loss.metrics import CURVES, area_under
from oarlock.paddle import tensor

__all__ = ["Accuracy", "Auc", "Metric", "Precision", "Recall", "accuracy"]

Values = Variable | np.ndarray


def accuracy(
    input: Variable,
    label: Variable,
    k: int = 1,
    correct: Variable | None = None,
    total: Variable | None = None,
    name: str | None = None,
) -> Variable:
    """Returns the fraction of rows whose label is among their k highest scores.

    `correct` and `total` receive the counts.
    """
    values, indices = tensor.topk(input, k)
    inputs = {"Out": values, "Indices": indices, "Label": label}
    return apply("accuracy", inputs, name=name, Correct=correct, Total=total)[0]


class Metric:
    """The base class of metrics. A subclass defines `reset`, `update`, `accumulate` and `name`."""

    _name: str | list[str]
    reset: Callable[[], None]
    update: Callable[..., object]
    accumulate: Callable[[], object]

    def name(self) -> str | list[str]:
        """Names the result of `accumulate`, or each of its results."""
        return self._name

    def compute(self, *args: Any) -> object:
        """Does the part of the metric that runs on tensors. Its results are passed to `update`."""
        return args


class Accuracy(Metric):
    """Accumulates top-k accuracy. The result is a number, or a list if `topk` has several values."""

    def __init__(self, topk: Sequence[int] = (1,), name: str | None = None, *args: object, **kwargs: object) -> None:
        self.topk, self.maxk, name = topk, max(topk), name or "acc"
        self._name = [name] if self.maxk == 1 else [f"{name}_top{k}" for k in topk]
        self.reset()

    def reset(self) -> None:
        self.total, self.count = [0.0] * len(self.topk), [0] * len(self.topk)

    def compute(self, pred: Variable, label: Variable, *args: object) -> Variable:
        """Marks, for each row, which of its top predictions equal the label. The label may be one-hot."""
        if len(label.shape) == 1:
            label = tensor.unsqueeze(label, 1)
        elif label.shape[-1] != 1:
            label = tensor.argmax(label, -1, keepdim=True)
        return (tensor.argsort(pred, descending=True)[..., : self.maxk] == label).astype("float32")

    def update(self, correct: Variable | np.ndarray, *args: object) -> float | list[float]:
        """Counts what `compute` gave, and returns that batch's accuracy."""
        rows = np.asarray(correct).reshape(-1, np.shape(correct)[-1])
        hits = [float(rows[:, :k].sum()) for k in self.topk]
        self.total = [total + hit for total, hit in zip(self.total, hits)]
        self.count = [count + len(rows) for count in self.count]
        return _fractions(hits, [len(rows)] * len(hits))

    def accumulate(self) -> float | list[float]:
        return _fractions(self.total, self.count)


def _fractions(hits: Iterable[float], rows: Iterable[int]) -> float | list[float]:
    shares = [float(hit / max(count, 1)) for hit, count in zip(hits, rows)]
    return shares if len(shares) > 1 else shares[0]


class Precision(Metric):
    """Accumulates the fraction of the predictions that round to 1 whose label is 1. A half rounds up."""

    def __init__(self, name: str = "precision", *args: object, **kwargs: object) -> None:
        self._name = name
        self.reset()

    def reset(self) -> None:
        self.tp = self.fp = 0

    def update(self, preds: Values, labels: Values) -> None:
        scores, true = _flat(preds, labels)
        chosen = true[np.floor(scores + 0.5) == 1]
        self.tp, self.fp = self.tp + int(chosen.sum()), self.fp + int((~chosen).sum())

    def accumulate(self) -> float:
        return self.tp / max(self.tp + self.fp, 1)


class Recall(Metric):
    """Accumulates the fraction of the labels that are 1 whose prediction rounds to 1. A half rounds down."""

    def __init__(self, name: str = "recall", *args: object, **kwargs: object) -> None:
        self._name = name
        self.reset()

    def reset(self) -> None:
        self.tp = self.fn = 0

    def update(self, preds: Values, labels: Values) -> None:
        scores, true = _flat(preds, labels)
        found = np.rint(scores[true]) == 1
        self.tp, self.fn = self.tp + int(found.sum()), self.fn + int((~found).sum())

    def accumulate(self) -> float:
        return self.tp / max(self.tp + self.fn, 1)


class Auc(Metric):
    """Accumulates the area under the ROC or PR curve of the second column of the predictions.

    Differs: `curve="PR"` takes effect. Paddle ignores it.
    """

    def __init__(
        self, curve: str = "ROC", num_thresholds: int = 4095, name: str = "auc", *args: object, **kwargs: object
    ) -> None:
        self._curve, self._num_thresholds, self._name = choice("curve", curve, *CURVES), num_thresholds, name
        self.reset()

    def reset(self) -> None:
        self._stat_pos, self._stat_neg = np.zeros((2, self._num_thresholds + 1))

    def update(self, preds: Values, labels: Values) -> None:
        count_scores(_array("preds", preds), _array("labels", labels), self._stat_pos, self._stat_neg)

    def accumulate(self) -> float:
        return float(area_under(self._curve, self._stat_pos, self._stat_neg))

    trapezoid_area = staticmethod(trapezoid_area)


def _array(name: str, value: object) -> np.ndarray:
    if not isinstance(value, (np.ndarray, np.generic, Variable)):
        raise ArgumentError(f"{name} must be a tensor or a NumPy array, but got {type(value).__name__}")
    return np.asarray(value)


def _flat(preds: Values, labels: Values) -> tuple[np.ndarray, np.ndarray]:
    """Returns the scores, and whether each label is 1."""
    preds, labels = _array("preds", preds), _array("labels", labels)
    require_same_size(preds, labels)
    return preds.reshape(-1), labels.reshape(-1) == 1
