"""Weighted means over rows: the `sum` and `column_sum` evaluators, and helpers that the others share."""

from collections.abc import Callable, Sequence

import numpy as np

from oarlock.errors import RunError
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._arguments import one_column
from oarlock.paddle.v2._evaluation import add_evaluator
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerOutput, as_layers
from oarlock.paddle.v2._layer_value import LayerValue
from oarlock.runtime.lod_tensor import LoDTensor

__all__ = ["column_sum", "sum"]


def with_weight(inputs: list[LayerOutput], weight: LayerOutput | None) -> list[LayerOutput]:
    return as_layers(inputs if weight is None else [*inputs, one_column("weight", weight)])


def numbers_or_ids(x: LayerValue) -> Variable:
    return x.labels if x.value is None and not x.sparse else x.rows


def columns_of(measured: Sequence[LoDTensor], count: int) -> list[np.ndarray]:
    """The `count` inputs as arrays, and then a flat weight for each row, which is 1 if none was measured."""
    arrays = list(map(np.array, measured))
    if len(set(heights := list(map(len, arrays)))) > 1:
        raise RunError(f"an evaluator needs inputs with equally many rows, but they have {heights}")
    return [*arrays[:count], arrays[count].ravel().astype(np.float64) if len(arrays) > count else np.ones(heights[0])]


class Mean:
    """The weighted mean of `of_rows`, a function that maps `count` input arrays to one number for each row."""

    def __init__(self, of_rows: Callable[..., np.ndarray], count: int) -> None:
        self._of_rows, self._count, self._total, self._weight = of_rows, count, 0.0, 0.0

    def add(self, *measured: LoDTensor) -> None:
        *inputs, weights = columns_of(measured, self._count)
        self._total += weights @ self._of_rows(*inputs)
        self._weight += weights.sum()

    def metrics(self, name: str) -> dict[str, float]:
        return {name: self._total / self._weight if self._weight else 0.0}


def sequences_in(measured: LoDTensor) -> list[np.ndarray]:
    """Splits a LoDTensor into its innermost sequences."""
    return np.split(np.array(measured), measured.lod()[-1][1:-1])


def _row_sums(x: np.ndarray) -> np.ndarray:
    return x.sum(1, dtype=np.float64)


def sum(input: LayerOutput, name: str | None = None, weight: LayerOutput | None = None) -> None:
    """Reports the sum of a layer's floats, or else of its ids, divided by the number of rows or their total weight."""

    def measure(x: LayerValue, *weights: LayerValue) -> list[Variable]:
        return [numbers_or_ids(x), *(each.rows for each in weights)]

    add_evaluator(name_for(name, "sum_evaluator"), with_weight([input], weight), measure, lambda: Mean(_row_sums, 1))


def column_sum(input: LayerOutput, name: str | None = None, weight: LayerOutput | None = None) -> None:
    """Reports the mean of the last column.

    Differs: v2 only logged this, and had 0 in `metrics`.
    """

    def measure(*values: LayerValue) -> list[Variable]:
        return [each.rows for each in values]

    add_evaluator(
        name_for(name, "column_sum_evaluator"),
        with_weight([input], weight),
        measure,
        lambda: Mean(lambda x: x[:, -1], 1),
    )
