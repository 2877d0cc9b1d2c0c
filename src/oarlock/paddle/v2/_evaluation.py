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
    prints: bool = False


def evaluate(
    name: str, inputs: Any, measure: Callable[..., Sequence[Variable]], tally: Callable[[], Tally], prints: bool = False
) -> None:
    """It will run in every network that has all its inputs."""
    graph().evaluators.append(Evaluator(graph().full_name(name), layers_in(inputs), measure, tally, prints))


class Tallies:
    """A tally for each of a network's evaluators.

    A batch that is given at once is counted only if it is asked for, and is not printed, since its pass has done that.
    """

    def __init__(self, evaluators: Sequence[Evaluator], batch: Sequence[Sequence[Any]] = ()) -> None:
        self._tallies = [
            (at, each.name, each.tally()) for at, each in enumerate(evaluators) if not (batch and each.prints)
        ]
        self._batch = batch

    def add(self, measured: Sequence[Sequence[Any]]) -> None:
        for position, _, tally in self._tallies:
            tally.add(*measured[position])

    def metrics(self) -> dict[str, float]:
        """Of evaluators with the same name, the first shows."""
        if self._batch:
            self.add(self._batch)
        self._batch = ()
        found: dict[str, float] = {}
        for _, name, tally in self._tallies:
            found |= {key: float(each) for key, each in tally.metrics(name).items() if key not in found}
        return found
