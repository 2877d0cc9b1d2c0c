"""The costs of learning to rank and learning to search."""

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.aliases import OneOrMany
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._activate import clamped
from oarlock.paddle.v2._arguments import one_column, positive
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import Cost, LayerBuilder, LayerOutput, as_layers, is_list
from oarlock.paddle.v2._layer_value import LayerValue
from oarlock.paddle.v2._lowering import current
from oarlock.paddle.v2.attr import ExtraAttr
from oarlock.paddle.v2.data_type import whole_number
from oarlock.paddle.v2.layer._costs import as_numbers, row_cost

__all__ = ["BeamInput", "cross_entropy_over_beam", "lambda_cost", "rank_cost"]


def rank_cost(
    left: LayerOutput,
    right: LayerOutput,
    label: LayerOutput,
    weight: LayerOutput | None = None,
    name: str | None = None,
    coeff: float = 1.0,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """RankNet's pairwise cost. The label, an id or a float, is the probability that `left` ranks higher.

    Differs: `coeff` counts, which v2 dropped.
    """

    def forward(a: LayerValue, b: LayerValue, y: LayerValue) -> Variable:
        lead = clamped(call("elementwise_sub", {"X": a.rows, "Y": b.rows}), -40.0, 40.0, current().training)
        target = as_numbers(y.labels) if y.value is None else y.rows
        return call("sigmoid_cross_entropy_with_logits", {"X": lead, "Label": target})

    inputs = [one_column("left", left), one_column("right", right), one_column("label", label)]
    return row_cost("rank-cost", name_for(name, "rank_cost"), inputs, forward, layer_attr, coeff, weight)


def lambda_cost(
    input: LayerOutput,
    score: LayerOutput,
    name: str | None = None,
    NDCG_num: int = 5,
    max_sort_size: int = -1,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """LambdaRank's listwise cost. Each output row holds its list's NDCG, so training makes this "cost" rise.

    Differs: Items with equal scores rank in their given order, which v2 left to its sort.
    """
    attrs = {"ranks": positive("NDCG_num", NDCG_num), "sorted_ranks": whole_number("max_sort_size", max_sort_size)}
    if max_sort_size != -1 and max_sort_size < NDCG_num:
        raise ArgumentError(f"max_sort_size must be -1 or at least NDCG_num, {NDCG_num}, but got {max_sort_size}")

    def forward(x: LayerValue, y: LayerValue) -> Variable:
        one_column("input", input)  # only now, because v2 builds a layer of any input
        return call("v2_lambda_rank", {"X": x.whole_sequences, "Score": y.rows}, attrs)

    name = name_for(name, "lambda_cost")
    return row_cost("lambda_cost", name, [input, one_column("score", score)], forward, layer_attr)


class BeamInput:
    """One stage of a beam search: the candidates' scores, the positions that were kept, and the correct position."""

    def __init__(self, candidate_scores: LayerOutput, selected_candidates: LayerOutput, gold: LayerOutput) -> None:
        self.candidate_scores, self.selected_candidates, self.gold = as_layers(
            [candidate_scores, selected_candidates, gold]
        )
        if candidate_scores.size != 1:
            raise ArgumentError(f"candidate_scores must have size 1, but has {candidate_scores.size}")


def cross_entropy_over_beam(input: OneOrMany[BeamInput], name: str | None = None) -> LayerOutput:
    """The cross-entropy of the correct path among those that a beam search kept.

    A path's score is the sum over its stages. The softmax is taken at the stage where the correct path falls off the
    beam.

    Differs: Where a stage kept too few candidates and left -1, v2 matched later paths with the wrong earlier ones.
    """
    stages = list(input) if is_list(input) else [input]
    if not stages or not all(isinstance(each, BeamInput) for each in stages):
        raise ArgumentTypeError(f"input must be a BeamInput or a list of them, but got {input!r}")
    parents = [layer for each in stages for layer in (each.candidate_scores, each.selected_candidates, each.gold)]

    def forward(*values: LayerValue) -> LayerValue:
        inputs = {
            "Scores": [each.sequences for each in values[::3]],
            "Selected": [each.rows for each in values[1::3]],
            "Gold": [each.labels for each in values[2::3]],
        }
        return LayerValue(call("v2_cross_entropy_over_beam", inputs))

    kind = "cross_entropy_over_beam"
    return LayerBuilder(kind, name_for(name, kind), parents, 1).finish(forward, Cost())
