"""Learning to rank."""

from typing import Any

from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._activate import clamped
from oarlock.paddle.v2._arguments import one_column, positive
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerOutput
from oarlock.paddle.v2._lowering import current
from oarlock.paddle.v2._signal import Signal
from oarlock.paddle.v2.data_type import whole_number
from oarlock.paddle.v2.layer._row_costs import as_numbers, row_cost

__all__ = ["lambda_cost", "rank_cost"]


def rank_cost(
    left: LayerOutput,
    right: LayerOutput,
    label: LayerOutput,
    weight: LayerOutput | None = None,
    name: str | None = None,
    coeff: float = 1.0,
    layer_attr: Any = None,
) -> LayerOutput:
    """The label, an id or a number, is the probability that `left` ranks higher.

    Differs: `coeff` counts, which v2 dropped.
    """

    def formula(a: Signal, b: Signal, y: Signal) -> Variable:
        lead = clamped(call("elementwise_sub", {"X": a.rows, "Y": b.rows}), -40.0, 40.0, current().training)
        target = as_numbers(y.labels) if y.value is None else y.rows
        return call("sigmoid_cross_entropy_with_logits", {"X": lead, "Label": target})

    inputs = [one_column("left", left), one_column("right", right), one_column("label", label)]
    return row_cost("rank-cost", name_for(name, "rank_cost"), inputs, formula, layer_attr, coeff, weight)


def lambda_cost(
    input: LayerOutput,
    score: LayerOutput,
    name: str | None = None,
    NDCG_num: int = 5,
    max_sort_size: int = -1,
    layer_attr: Any = None,
) -> LayerOutput:
    """Each row holds its list's NDCG, so training makes this cost rise.

    Differs: Items with equal scores rank in their given order, which v2 left to its sort.
    """
    attrs = {"ranks": positive("NDCG_num", NDCG_num), "sorted_ranks": whole_number("max_sort_size", max_sort_size)}
    if max_sort_size != -1 and max_sort_size < NDCG_num:
        raise ArgumentError(f"max_sort_size must be -1 or at least NDCG_num, {NDCG_num}, but got {max_sort_size}")

    def formula(x: Signal, y: Signal) -> Variable:
        one_column("input", input)  # only now, because v2 builds a layer of any input
        return call("v2_lambda_rank", {"X": x.whole_sequences, "Score": y.rows}, attrs)

    name = name_for(name, "lambda_cost")
    return row_cost("lambda_cost", name, [input, one_column("score", score)], formula, layer_attr)
