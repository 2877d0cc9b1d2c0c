"""A topology's programs, with the values of its parameters."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from oarlock import settings
from oarlock.ir.program import Program
from oarlock.paddle.v2 import _flags
from oarlock.paddle.v2._lowering import Lowering, Signals
from oarlock.paddle.v2._signal import Signal
from oarlock.paddle.v2.topology import Topology
from oarlock.runtime.executor import execute
from oarlock.runtime.lod_tensor import LoDTensor
from oarlock.runtime.scope import Scope
from oarlock.transforms.backward import differentiate

Feeds = Mapping[str, LoDTensor]


class Built(NamedTuple):
    """A program, and the names of what to fetch from it."""

    program: Program
    outputs: list[dict[str, str]]  # for each output layer, by field
    measured: list[list[str]]  # for each evaluator
    gradients: dict[str, str]  # by parameter; one that gets none is left out


class Results(NamedTuple):
    """As in `Built`, but the values. They may share memory with the feeds and the parameters."""

    outputs: list[dict[str, LoDTensor]]
    measured: list[list[LoDTensor]]
    gradients: dict[str, LoDTensor]


class Machine:
    def __init__(self, topology: Topology, evaluates: bool = True) -> None:
        self.topology, self.scope, self.device = topology, Scope(), _flags.device()
        self.evaluators = topology.evaluators if evaluates else []
        self._built: dict[tuple[bool, tuple[tuple[str, int], ...]], Built] = {}

    def read(self, name: str) -> np.ndarray:
        """A flat copy."""
        return np.array(self.scope.var(name).get_tensor()).reshape(-1)

    def write(self, name: str, values: np.ndarray) -> None:
        self.scope.var(name).get_tensor().set(np.asarray(values, np.float32).reshape(self.topology.shapes[name]))

    def run(self, feeds: Feeds, training: bool) -> Results:
        """In training it gives the gradients too."""
        built = self.built(training, images_in(feeds))
        outputs = [name for fields in built.outputs for name in fields.values()]
        names = (*outputs, *(name for each in built.measured for name in each), *built.gradients.values())
        cells = execute(built.program, feeds, names, self.scope, self.device, settings.current().optimize)
        found = dict(zip(names, map(LoDTensor, cells)))
        return Results(
            [{field: found[name] for field, name in fields.items()} for fields in built.outputs],
            [[found[name] for name in each] for each in built.measured],
            {parameter: found[name] for parameter, name in built.gradients.items()},
        )

    def built(self, training: bool, images: Mapping[str, int]) -> Built:
        key = training, tuple(images.items())
        if key not in self._built:
            self._built[key] = self._build(Lowering(self.topology.shapes, training, images))
        return self._built[key]

    def _build(self, lowering: Lowering) -> Built:
        with lowering.building():
            signals = lowering.lower(self.topology.ordered)
            outputs = [fields_of(signals[each]) for each in self.topology.outputs]
            measured = self._measure(signals)
            loss = lowering.total_loss()
            found = {} if loss is None else differentiate([loss], [None])
        gradients = {name: found[name].name for name in self.topology.shapes if name in found}
        return Built(lowering.program, outputs, measured, gradients)

    def _measure(self, signals: Signals) -> list[list[str]]:
        return [[x.name for x in each.measure(*map(signals.get, each.inputs))] for each in self.evaluators]


def fields_of(signal: Signal) -> dict[str, str]:
    value = signal.rows if signal.value is not None or signal.sparse else None
    return {
        field: x.name for field, x in {"value": value, "id": signal.ids, "prob": signal.prob}.items() if x is not None
    }


def images_in(feeds: Feeds) -> dict[str, int]:
    """The channels of each feed that has a height and a width."""
    return {name: shape[1] for name, each in feeds.items() if len(shape := each.shape()) == 4}
