"""How evaluators are registered, and how the trainer accumulates their metrics."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from oarlock.ir.variable import Variable
from oarlock.paddle.v2._graph import graph
from oarlock.paddle.v2._layer import LayerOutput, Layers, as_layers
from oarlock.runtime.lod_tensor import LoDTensor


class Metric(Protocol):
    """Accumulates one evaluator's result over a batch or a pass."""

    def add(self, *measured: LoDTensor) -> None:
        """Adds a batch: one LoDTensor for each Variable that the evaluator's `measure` returned."""

    def metrics(self, name: str) -> dict[str, float]: ...


class Evaluator(NamedTuple):
    """A registered evaluator. `measure` appends operators to the program, and a `metric` reduces their results."""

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
    """Registers an evaluator, which then runs in every network that contains all its inputs."""
    graph().evaluators.append(Evaluator(graph().full_name(name), as_layers(inputs), measure, metric, prints))


class MetricSet:
    """The metrics of all of a network's evaluators.

    Given a `batch`, it covers that batch alone and computes nothing until `metrics` is called. It then leaves out the
    printers, because the pass's own set has already printed the batch.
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
        """Returns the values by name. If two evaluators share a name, the first wins."""
        if self._batch:
            self.add(self._batch)
        self._batch = ()
        found: dict[str, float] = {}
        for _, name, metric in self._metrics:
            found |= {key: float(each) for key, each in metric.metrics(name).items() if key not in found}
        return found
