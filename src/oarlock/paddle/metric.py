"""2.x's accuracy, of one batch and over many."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.frontend.layers.common import apply
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor

__all__ = ["Accuracy", "Metric", "accuracy"]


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

    def compute(self, *args: Any) -> object:
        """Does the part of the metric that runs on tensors. Its results are passed to `update`."""
        return args


class Accuracy(Metric):
    """Accumulates top-k accuracy. The result is a number, or a list if `topk` has several values."""

    def __init__(self, topk: Sequence[int] = (1,), name: str | None = None, *args: object, **kwargs: object) -> None:
        self.topk, self.maxk, self._name = topk, max(topk), name or "acc"
        self.reset()

    def reset(self) -> None:
        self._hits, self._rows = np.zeros(len(self.topk)), 0

    def name(self) -> list[str]:
        return [self._name] if self.maxk == 1 else [f"{self._name}_top{k}" for k in self.topk]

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
        hits = np.array([rows[:, :k].sum() for k in self.topk], float)
        self._hits, self._rows = self._hits + hits, self._rows + len(rows)
        return _fractions(hits, len(rows))

    def accumulate(self) -> float | list[float]:
        return _fractions(self._hits, self._rows)


def _fractions(hits: np.ndarray, rows: int) -> float | list[float]:
    shares = (hits / max(rows, 1)).tolist()
    return shares if len(shares) > 1 else shares[0]
