"""Metrics that are computed inside a program."""

from oarlock.ir.variable import Variable
from oarlock.paddle.fluid.layers._common import apply
from oarlock.paddle.fluid.layers._math import topk

__all__ = ["accuracy"]


def accuracy(
    input: Variable, label: Variable, k: int = 1, correct: Variable | None = None, total: Variable | None = None
) -> Variable:
    """The share of rows whose label is among their k highest scores. `correct` and `total` receive the counts."""
    values, indices = topk(input, k)
    return apply("accuracy", {"Out": values, "Indices": indices, "Label": label}, Correct=correct, Total=total)[0]
