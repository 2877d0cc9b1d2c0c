"""Running a trained network, and saving it as an ordinary inference model."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError, MismatchError
from oarlock.frontend.execution.executor import Executor
from oarlock.frontend.places import CPUPlace
from oarlock.frontend.saving import inference_model
from oarlock.ir.aliases import PathLike
from oarlock.paddle.v2 import _flags, _saved_topology
from oarlock.paddle.v2._files import FileLike
from oarlock.paddle.v2._layer import Layers
from oarlock.paddle.v2._machine import FIELDS, Feeds, GradientMachine, Results, as_arrays
from oarlock.paddle.v2._parameter_store import ParameterStore
from oarlock.paddle.v2.data_feeder import DataFeeder, Feeding, Sample
from oarlock.paddle.v2.parameters import Parameters
from oarlock.paddle.v2.topology import Topology
from oarlock.runtime.lod_tensor import borrowing
from oarlock.runtime.scope import scope_guard
from oarlock.storage.program_file import is_weight
from oarlock.storage.weights import some

__all__ = ["Inference", "infer", "save_inference_model"]


class Inference:
    """Runs a trained network, on its own copy of the parameters.

    Raises: For a `fileobj` that v2 itself wrote. One from oarlock's `serialize_for_inference` works.
    """

    def __init__(
        self, parameters: Parameters, output_layer: Layers | None = None, fileobj: FileLike | None = None
    ) -> None:
        self._machine: GradientMachine | None = None
        if output_layer is not None:
            self._machine = _machine_for(output_layer, parameters)
            self._data_types = self._machine.topology.data_type()
        elif fileobj is not None:
            self._saved, self._data_types = _saved_topology.load(fileobj)
            weights = filter(is_weight, self._saved.program.list_vars())
            self._store = _copied(parameters, {each.name: each.shape for each in weights})
        else:
            raise ArgumentError("Inference needs an output_layer or a fileobj")

    def _run(self, feeds: Feeds) -> Results:
        if self._machine:
            return self._machine.run(feeds, training=False)
        images = {name: np.array(each) for name, each in feeds.items() if len(each.shape()) > 2}
        flat = {name: borrowing(each.reshape(len(each), -1), ()) for name, each in images.items()}
        return self._saved.run({**feeds, **flat}, self._store.scope, _flags.device())

    def iter_infer(
        self, input: Iterable[Sample], feeding: Feeding = None
    ) -> Iterator[list[dict[str, np.ndarray | None]]]:
        """Runs all of `input` as one batch, and yields the fields of each output layer."""
        if len(samples := list(input)):
            yield list(map(as_arrays, self._run(DataFeeder(self._data_types, feeding).convert(samples)).outputs))

    def iter_infer_field(self, field: str | Sequence[str], **kwargs: Any) -> Iterator[list[np.ndarray | None]]:
        fields = [field] if isinstance(field, str) else field
        if not set(fields) <= set(FIELDS):
            raise ArgumentError(f"field must be 'value', 'id', 'prob' or a list of those, but got {field!r}")
        for outputs in self.iter_infer(**kwargs):
            yield from ([output[each] for each in fields] for output in outputs)

    def infer(
        self, input: Iterable[Sample], field: str | Sequence[str] = "value", flatten_result: bool = True, **kwargs: Any
    ) -> Any:
        """Returns the requested fields. With `flatten_result`, several layers' results are joined along axis 0."""
        by_field = list(map(list, zip(*self.iter_infer_field(field, input=input, **kwargs))))
        results = [_joined(each, field) for each in by_field] if flatten_result else by_field
        return results[0] if len(results) == 1 else results


def _joined(arrays: list[Any], field: str | Sequence[str]) -> np.ndarray:
    if any(each is None for each in arrays):
        raise ArgumentError(f"an output layer lacks the field {field!r}; one that gives ids needs field='id'")
    if len({each.shape[1:] for each in arrays}) > 1:
        raise ArgumentError("the output layers differ in size, so use Inference.infer with flatten_result=False")
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def infer(
    output_layer: Layers,
    parameters: Parameters,
    input: Iterable[Sample],
    feeding: Feeding = None,
    field: str | Sequence[str] = "value",
) -> Any:
    """Runs the network on a list of samples. Returns an array, or a list of them if `field` is a list."""
    return Inference(parameters, output_layer).infer(input, field, feeding=feeding)


def save_inference_model(
    dirname: PathLike, output_layer: Layers, parameters: Parameters, params_filename: str | None = None
) -> list[str]:
    """Saves what `fluid.io.load_inference_model` and the predictor open, and returns the names of its feeds.

    The fetches are the fields that each output layer has, in the order value, id, prob.

    Differs: v2 has no such function.
    """
    machine = _machine_for(output_layer, parameters)
    program, outputs, *_ = machine.built(training=False, images={})
    block = program.global_block()
    feeds = [name for name, each in block.vars.items() if each.is_data]
    targets = [block.var(name) for fields in outputs for name in fields.values()]
    with scope_guard(machine.store.scope):
        inference_model.save_inference_model(
            dirname, feeds, targets, Executor(CPUPlace()), program, params_filename=params_filename
        )
    return feeds


def _machine_for(output_layer: Layers, parameters: Parameters) -> GradientMachine:
    topology = Topology(output_layer)
    return GradientMachine(topology, _copied(parameters, topology.shapes), evaluates=False)


def _copied(parameters: Parameters, shapes: Mapping[str, tuple[int, ...]]) -> ParameterStore:
    if not isinstance(parameters, Parameters):
        raise ArgumentTypeError(f"parameters must be a Parameters, but got {type(parameters).__name__}")
    if missing := [name for name in shapes if name not in parameters]:
        raise MismatchError(
            f"the network needs {some(missing)}, but the parameters are {some(parameters.keys())}",
            "Generated names count the layers of the whole process, so a network that is built twice gets new ones.",
        )
    parameters._require_fit({name: math.prod(shape) for name, shape in shapes.items()})
    store = ParameterStore()
    store.add(shapes, parameters.get)
    return store
