"""What an evaluator is to the trainer."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from oarlock.ir.variable import Variable
from oarlock.paddle.v2._graph import graph
from oarlock.paddle.v2._layer import LayerOutput, layers_in


class Tally(Protocol):
    """Gathers one evaluator's results over a batch or a pass."""

    def add(self, *measured: Any) -> None:
        """Takes a LoDTensor for each Variable that was measured."""

    def metrics(self, name: str) -> dict[str, float]: ...


class Evaluator(NamedTuple):
    name: str
    inputs: list[LayerOutput]
    measure: Callable[..., Sequence[Variable]]  # called with a Signal for each input
    tally: Callable[[], Tally]


def evaluate(name: str, inputs: Any, measure: Callable[..., Sequence[Variable]], tally: Callable[[], Tally]) -> None:
    """It will run in every network that has all its inputs."""
    graph().evaluators.append(Evaluator(name, layers_in(inputs), measure, tally))
