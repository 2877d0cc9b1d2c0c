"""Builds and runs the Programs of a topology."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from oarlock import settings
from oarlock.errors import ArgumentError, RunError
from oarlock.ir.dispatch import call
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.paddle.v2 import _flags
from oarlock.paddle.v2._layer_value import LayerValue
from oarlock.paddle.v2._lowering import Lowering
from oarlock.paddle.v2._parameter_store import ParameterStore
from oarlock.runtime.executor import execute
from oarlock.runtime.fetches import as_array
from oarlock.runtime.lod_tensor import LoDTensor
from oarlock.runtime.scope import Scope
from oarlock.transforms.backward import differentiate

if TYPE_CHECKING:
    from oarlock.paddle.v2.topology import Topology

Feeds = Mapping[str, LoDTensor]
FIELDS = ("value", "id", "prob")


class BuiltProgram(NamedTuple):
    """A program, and the names of what to fetch from it."""

    program: Program
    outputs: list[dict[str, str]]  # for each output layer and then each watched one, by field
    measured: list[list[str]]  # for each evaluator
    gradients: dict[str, list[str]]  # by parameter: the gradient, or for a sparse update its rows and their values

    def run(self, feeds: Feeds, scope: Scope, device: str) -> "Results":
        groups = [*(each.values() for each in self.outputs), *self.measured, *self.gradients.values()]
        names = tuple(name for group in groups for name in group)
        cells = execute(self.program, feeds, names, scope, device, settings.current().optimize)
        found = dict(zip(names, map(LoDTensor, cells)))
        return Results(
            [{field: found[name] for field, name in fields.items()} for fields in self.outputs],
            [[found[name] for name in each] for each in self.measured],
            {parameter: [found[name] for name in each] for parameter, each in self.gradients.items()},
        )


class Results(NamedTuple):
    """The values fetched from a `BuiltProgram`. They may share memory with the feeds and the parameters."""

    outputs: list[dict[str, LoDTensor]]
    measured: list[list[LoDTensor]]
    gradients: dict[str, list[LoDTensor]]


class GradientMachine:
    """Runs a topology, with one Program for training and one for testing. An event's `gm` is one of these."""

    def __init__(self, topology: "Topology", store: ParameterStore, evaluates: bool = True) -> None:
        self.topology, self.store, self.device = topology, store, _flags.device()
        self.evaluators = topology.evaluators if evaluates else []
        self._built: dict[Hashable, BuiltProgram] = {}
        self._watched: tuple[str, ...] = ()
        self._last: tuple[Feeds, bool, dict[str, dict[str, LoDTensor]]] | None = None

    def run(self, feeds: Feeds, training: bool) -> Results:
        """Runs one batch. In training, the results include the gradients."""
        return self._run(feeds, training, self.store.scope)

    def _run(self, feeds: Feeds, training: bool, scope: Scope) -> Results:
        results = self.built(training, images_in(feeds)).run(feeds, scope, self.device)
        count = len(self.topology.outputs)
        self._last = feeds, training, dict(zip(self._watched, results.outputs[count:]))
        return results._replace(outputs=results.outputs[:count])

    def getLayerOutputs(self, layerNames: str | Sequence[str]) -> dict[str, dict[str, np.ndarray | None]]:
        """Returns the named layers' outputs for the last batch.

        Fetching every layer would prevent fusion, so a layer is fetched only once it has been asked for. The first
        request runs the batch again.
        """
        names = [layerNames] if isinstance(layerNames, str) else layerNames
        if self._last is None:
            raise RunError("no batch has run yet")
        if new := [name for name in names if name not in self._watched]:
            if unknown := set(new) - {each.full_name for each in self.topology.ordered}:
                raise ArgumentError(f"this network has no layer '{min(unknown)}', or has it only inside a group")
            self._watched += tuple(dict.fromkeys(new))
            scope = self.store.unchanged.new_scope()
            for config in self.topology.proto().parameters:
                if config.is_static:  # such as a moving mean, which must not move twice
                    scope.var(config.name).get_tensor().set(self.store.unchanged.var(config.name).get_tensor())
            self._run(*self._last[:2], scope)
        return {name: as_arrays(self._last[2][name]) for name in names}

    def built(self, training: bool, images: Mapping[str, int]) -> BuiltProgram:
        key = training, tuple(images.items()), self._watched
        if key not in self._built:
            self._built[key] = self._build(Lowering(self.store.shapes, training, images))
        return self._built[key]

    def _build(self, lowering: Lowering) -> BuiltProgram:
        with lowering.building():
            values = lowering.lower(self.topology.ordered)
            by_name = {layer.full_name: value for layer, value in values.items()}
            names = [*(each.full_name for each in self.topology.outputs), *self._watched]
            outputs = [fields_of(by_name[name]) for name in names]
            loss = lowering.total_loss()
            found = lowering.gradients = {} if loss is None else differentiate([loss], [None])
            measured = [[x.name for x in each.measure(*map(values.get, each.inputs))] for each in self.evaluators]
            configs = [each for each in self.topology.proto().parameters if each.name in found]
            gradients = {each.name: _fetched(found[each.name], each.sparse_update) for each in configs}
        return BuiltProgram(lowering.program, outputs, measured, gradients)


def _fetched(gradient: Variable, by_rows: bool) -> list[str]:
    return [each.name for each in call("v2_seen_rows", {"X": gradient})] if by_rows else [gradient.name]


def fields_of(output: LayerValue) -> dict[str, str]:
    value = output.rows if output.value is not None or output.sparse else None
    return {field: x.name for field, x in zip(FIELDS, (value, output.ids, output.prob)) if x is not None}


def as_arrays(fields: Mapping[str, LoDTensor]) -> dict[str, np.ndarray | None]:
    """Converts one layer's fetched fields to NumPy. As in v2, ids become a flat int32 array."""
    found = {field: as_array(each.cell) for field, each in fields.items()}
    if "id" in found:
        found["id"] = np.asarray(found["id"], np.int32).reshape(-1)
    return {field: found.get(field) for field in FIELDS}


def images_in(feeds: Feeds) -> dict[str, int]:
    """The channels of each feed that has a height and a width."""
    return {name: shape[1] for name, each in feeds.items() if len(shape := each.shape()) == 4}
