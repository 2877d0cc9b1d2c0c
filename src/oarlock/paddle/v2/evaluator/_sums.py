"""The mean of what a layer gives."""

import numpy as np

from oarlock.ir.variable import Variable
from oarlock.paddle.v2._evaluation import evaluate
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerOutput
from oarlock.paddle.v2._signal import Signal
from oarlock.paddle.v2.evaluator._rows import Mean, numbers_or_ids, with_weight

__all__ = ["column_sum", "sum"]


def _row_sums(x: np.ndarray) -> np.ndarray:
    return x.sum(1, dtype=np.float64)


def sum(input: LayerOutput, name: str | None = None, weight: LayerOutput | None = None) -> None:
    """The total of the numbers, or else of the ids, over the count of rows or their weight."""

    def measure(x: Signal, *weights: Signal) -> list[Variable]:
        return [numbers_or_ids(x), *(each.rows for each in weights)]

    evaluate(name_for(name, "sum_evaluator"), with_weight([input], weight), measure, lambda: Mean(_row_sums, 1))


def column_sum(input: LayerOutput, name: str | None = None, weight: LayerOutput | None = None) -> None:
    """The mean of the last column.

    Differs: v2 only logged this, and had 0 in `metrics`.
    """

    def measure(*signals: Signal) -> list[Variable]:
        return [each.rows for each in signals]

    evaluate(
        name_for(name, "column_sum_evaluator"),
        with_weight([input], weight),
        measure,
        lambda: Mean(lambda x: x[:, -1], 1),
    )
