"""The training loop."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError, FeedError, UnsupportedError, warn
from oarlock.ir.aliases import Reader
from oarlock.paddle.v2 import event
from oarlock.paddle.v2._evaluation import MetricSet
from oarlock.paddle.v2._files import FileLike
from oarlock.paddle.v2._layer import Layers
from oarlock.paddle.v2._machine import GradientMachine, Results
from oarlock.paddle.v2._parameter_store import ParameterStore
from oarlock.paddle.v2.data_feeder import DataFeeder, Feeding, Sample
from oarlock.paddle.v2.optimizer import AverageWindows, Optimizer
from oarlock.paddle.v2.parameters import Parameters
from oarlock.paddle.v2.topology import Topology
from oarlock.runtime.lod_tensor import LoDTensor
from oarlock.runtime.v2_updates import Buffers, Updater
from oarlock.storage.v2_messages import ModelConfig, ParameterConfig

__all__ = ["SGD"]


class SGD:
    """Trains a network with the optimizer `update_equation`.

    Raises: Without `is_local`, because there is no parameter server.
    """

    def __init__(
        self,
        cost: Layers,
        parameters: Parameters,
        update_equation: Optimizer,
        extra_layers: Layers | None = None,
        is_local: bool = True,
        pserver_spec: str | None = None,
        use_etcd: bool = True,
    ) -> None:
        if not isinstance(parameters, Parameters):
            raise ArgumentTypeError(f"parameters must come from paddle.parameters.create, but got {parameters!r}")
        if not isinstance(update_equation, Optimizer):
            raise ArgumentTypeError(f"update_equation must be one of paddle.optimizer's, but got {update_equation!r}")
        if not is_local:
            raise UnsupportedError("there is no parameter server; train on one machine, with is_local=True")
        self.__topology__ = topology = Topology(cost, extra_layers)
        topology.update_from_default(update_equation.defaults)
        self._trained = [each for each in topology.proto().parameters if not each.is_static]
        for config in self._trained:
            config.sparse_update = config.sparse_update and not update_equation.keeps_all_rows
            _require_trainable(config, update_equation.rule.method)
        self.__parameters__, self._optimizer = parameters, update_equation
        self.__gradient_machine__ = self._machine = GradientMachine(topology, ParameterStore())
        parameters.append_gradient_machine(self._machine)
        self._buffers: dict[str, Buffers] = {}
        self._updater: Updater | None = None
        self._windows: AverageWindows | None = None

    def get_topology_proto(self) -> ModelConfig:
        return self.__topology__.proto()

    def train(
        self,
        reader: Reader[Sequence[Sample]],
        num_passes: int = 1,
        event_handler: Callable[[event.Event], object] | None = None,
        feeding: Feeding = None,
    ) -> None:
        """Runs `num_passes` passes over the reader's batches.

        A second call restarts the counts of steps, samples and passes, but keeps the optimizer's moments.
        """
        handle = event_handler or (lambda _: None)
        if not callable(handle):
            raise ArgumentTypeError(f"event_handler must be a function, but got {event_handler!r}")
        machine, feeder, average = self._machine, self._feeder(reader, feeding), self._optimizer.model_average
        self._windows, scope, samples = average and AverageWindows(average), machine.store.scope, 0
        self._updater = Updater(
            self._optimizer.rule, self._trained, scope, self._buffers, bool(average), machine.device
        )
        for pass_id in range(num_passes):
            handle(event.BeginPass(pass_id))
            of_pass = MetricSet(machine.evaluators)
            for batch_id, batch in enumerate(reader()):
                handle(event.BeginIteration(pass_id, batch_id))
                results = machine.run(feeder.convert(batch), training=True)
                if not (samples or results.gradients):
                    warn("nothing is trained: only a cost layer starts a gradient, and none leads to a parameter")
                samples += len(batch)
                self.__parameters__._gradients = results.gradients
                of_pass.add(results.measured)
                of_batch, cost = MetricSet(machine.evaluators, results.measured), _total(results) / len(batch)
                handle(event.EndForwardBackward(pass_id, batch_id, machine))
                machine.store.defer(functools.partial(self._update, results, self._optimizer.rate_at(samples, pass_id)))
                handle(event.EndIteration(pass_id, batch_id, cost, of_batch, machine))
                machine.store.flush()
            self._updater.catch_up()
            if self._windows:
                self._windows.end_pass()
            handle(event.EndPass(pass_id, of_pass, machine))

    def _update(self, results: Results, rate: float) -> None:
        assert self._updater
        self._updater.step({name: [x.value() for x in each] for name, each in results.gradients.items()}, rate)
        if self._windows and self._windows.closes_after_step():
            self._updater.close_window()

    def test(self, reader: Reader[Sequence[Sample]], feeding: Feeding = None) -> event.TestResult:
        """Returns the mean cost and the metrics over the reader's batches, without training."""
        feeder, metrics, total, samples = self._feeder(reader, feeding), MetricSet(self._machine.evaluators), 0.0, 0
        for batch in reader():
            results = self._machine.run(feeder.convert(batch), training=False)
            metrics.add(results.measured)
            total, samples = total + _total(results), samples + len(batch)
        if not samples:
            raise FeedError("the reader gave no samples to test with")
        return event.TestResult(metrics, total / samples)

    def _feeder(self, reader: Reader[Sequence[Sample]], feeding: Feeding) -> DataFeeder:
        if not callable(reader):
            raise ArgumentTypeError(f"reader must be a function that gives batches, but got {type(reader).__name__}")
        return DataFeeder(self.__topology__.data_type(), feeding)

    def save_parameter_to_tar(self, f: FileLike) -> None:
        """Saves the parameters, or their average if there is a `model_average`. A path is replaced atomically."""
        self._machine.store.flush()
        if self._updater:
            self._updater.catch_up()

        def values_of(name: str) -> np.ndarray:
            count = self._windows.count if self._windows else 0
            average = self._updater.average(name, count) if self._updater and count else None
            return np.array(LoDTensor(average)) if average else self.__parameters__[name]

        self.__parameters__._archive(f, values_of)


def _total(results: Results) -> float:
    return float(sum(np.array(each["value"]).sum(dtype=np.float64) for each in results.outputs if "value" in each))


def _require_trainable(config: ParameterConfig, method: str) -> None:
    if config.sparse_update and method in ("adam", "adamax", "adadelta"):
        raise ArgumentError(f"'{config.name}' has sparse_update, which {method} cannot do")
    if config.momentum and (config.decay_rate_l1 or (config.sparse_update and config.decay_rate)):
        cause = "an l1_rate" if config.decay_rate_l1 else "both sparse_update and L2"
        raise ArgumentError(f"'{config.name}' has {cause}, so its momentum must be 0, but is {config.momentum}")
