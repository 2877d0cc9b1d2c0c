"""Learning to search."""

from typing import Any

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.dispatch import call
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import Cost, Draft, LayerOutput, layers_in
from oarlock.paddle.v2._signal import Signal

__all__ = ["BeamInput", "cross_entropy_over_beam"]


class BeamInput:
    """One stage of a search: its scores, the positions that were kept of them, and the right position."""

    def __init__(self, candidate_scores: LayerOutput, selected_candidates: LayerOutput, gold: LayerOutput) -> None:
        self.candidate_scores, self.selected_candidates, self.gold = layers_in(
            [candidate_scores, selected_candidates, gold]
        )
        if candidate_scores.size != 1:
            raise ArgumentError(f"candidate_scores must have size 1, but has {candidate_scores.size}")


def cross_entropy_over_beam(input: Any, name: str | None = None) -> LayerOutput:
    """A path's score is the sum over its stages. The softmax is over the paths of the stage that loses the gold one.

    Differs: Where a stage kept too few candidates and left -1, v2 matched later paths with the wrong earlier ones.
    """
    stages = list(input) if isinstance(input, (list, tuple)) else [input]
    if not stages or not all(isinstance(each, BeamInput) for each in stages):
        raise ArgumentTypeError(f"input must be a BeamInput or a list of them, but got {input!r}")
    parents = [layer for each in stages for layer in (each.candidate_scores, each.selected_candidates, each.gold)]

    def formula(*signals: Signal) -> Signal:
        inputs = {
            "Scores": [each.sequences for each in signals[::3]],
            "Selected": [each.rows for each in signals[1::3]],
            "Gold": [each.labels for each in signals[2::3]],
        }
        return Signal(call("v2_cross_entropy_over_beam", inputs))

    kind = "cross_entropy_over_beam"
    return Draft(kind, name_for(name, kind), parents, 1).computed_by(formula, Cost())
