"""What an evaluator is to the trainer."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from oarlock.ir.variable import Variable
from oarlock.paddle.v2._graph import graph
from oarlock.paddle.v2._layer import LayerOutput, Layers, as_layers
from oarlock.runtime.lod_tensor import LoDTensor


class Metric(Protocol):
    """Gathers one evaluator's results over a batch or a pass."""

    def add(self, *measured: LoDTensor) -> None:
        """Takes a LoDTensor for each Variable that was measured."""

    def metrics(self, name: str) -> dict[str, float]: ...


class Evaluator(NamedTuple):
    name: str
    inputs: list[LayerOutput]
    measure: Callable[..., Sequence[Variable]]  # called with a LayerValue for each input
    metric: Callable[[], Metric]
    prints: bool = False


def add_evaluator(
    name: str,
    inputs: Layers,
    measure: Callable[..., Sequence[Variable]],
    metric: Callable[[], Metric],
    prints: bool = False,
) -> None:
    """It will run in every network that has all its inputs."""
    graph().evaluators.append(Evaluator(graph().full_name(name), as_layers(inputs), measure, metric, prints))


class MetricSet:
    """A tally for each of a network's evaluators.

    A batch that is given at once is counted only if it is asked for, and is not printed, since its pass has done that.
    """

    def __init__(self, evaluators: Sequence[Evaluator], batch: Sequence[Sequence[LoDTensor]] = ()) -> None:
        self._metrics = [
            (at, each.name, each.metric()) for at, each in enumerate(evaluators) if not (batch and each.prints)
        ]
        self._batch = batch

    def add(self, measured: Sequence[Sequence[LoDTensor]]) -> None:
        for position, _, metric in self._metrics:
            metric.add(*measured[position])

    def metrics(self) -> dict[str, float]:
        """Of evaluators with the same name, the first shows."""
        if self._batch:
            self.add(self._batch)
        self._batch = ()
        found: dict[str, float] = {}
        for _, name, metric in self._metrics:
            found |= {key: float(each) for key, each in metric.metrics(name).items() if key not in found}
        return found
