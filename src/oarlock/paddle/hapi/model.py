"""`paddle.Model`: loops that train, evaluate and run a network."""

import inspect
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from typing import cast

import numpy as np

from oarlock.distributed import job
from oarlock.errors import ArgumentError, ArgumentTypeError, MismatchError, warn
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.layers.nests import flatten
from oarlock.frontend.mode import in_dygraph_mode
from oarlock.ir.aliases import DTypeLike, OneOrMany, PathLike
from oarlock.ir.dialect import dialect
from oarlock.ir.variable import Parameter, Variable
from oarlock.paddle import _files
from oarlock.paddle.hapi._adapter import Adapter, Arrays, State, Step, to_list
from oarlock.paddle.hapi._amp import AmpConfig
from oarlock.paddle.hapi._dygraph import DygraphAdapter
from oarlock.paddle.hapi._static import StaticAdapter
from oarlock.paddle.hapi.callbacks import CallbackList, Callbacks, EarlyStopping, Logs, config_callbacks
from oarlock.paddle.hapi.model_summary import InputSize, summary
from oarlock.paddle.io import DataLoader, Dataset, DistributedBatchSampler, IterableDataset
from oarlock.paddle.metric import Metric
from oarlock.paddle.optimizer import Optimizer
from oarlock.paddle.static.input import InputSpec
from oarlock.storage import folder

Batches = Iterable[object]
Data = Dataset | Batches
Results = Arrays | list[object] | tuple[Arrays, list[object]]
Specs = OneOrMany[InputSpec] | Mapping[str, InputSpec] | None
Input = InputSpec


class Model:
    """Trains, evaluates and runs a network.

    `inputs` and `labels` describe the fields of a batch, and static mode needs them. Without `inputs`, the network
    gets as many fields as its `forward` has parameters, and the rest are labels.
    """

    def __init__(self, network: Layer, inputs: Specs = None, labels: Specs = None) -> None:
        if inputs is None and not in_dygraph_mode():
            raise ArgumentTypeError("in static mode, Model needs `inputs`, with an InputSpec for each")
        self.network, self.mode, self.stop_training = network, "train", False
        if isinstance(inputs, Mapping):
            inputs = [inputs[name] for name in _parameter_names(network) if name in inputs]
        self._inputs = _checked_specs("inputs", inputs)
        self._labels = _checked_specs("labels", list(labels.values()) if isinstance(labels, Mapping) else labels)
        self._optimizer: Optimizer | None = None
        self._loss: Callable[..., OneOrMany[Variable]] | None = None
        self._metrics: list[Metric] = []
        self._adapter: Adapter = (DygraphAdapter if in_dygraph_mode() else StaticAdapter)(self)

    def prepare(
        self,
        optimizer: Optimizer | None = None,
        loss: Callable[..., OneOrMany[Variable]] | None = None,
        metrics: OneOrMany[Metric] | None = None,
        amp_configs: str | Mapping[str, object] | None = None,
    ) -> None:
        """Sets what the loops use. The loss and each metric get the network's outputs, and then the labels.

        `amp_configs` is a level, "O1" or "O2", or a dict of that and the options of `auto_cast` and `GradScaler`.
        """
        if not (loss is None or callable(loss)):
            raise ArgumentTypeError(f"loss must be a layer or a function, but got {type(loss).__name__}")
        if others := [each for each in to_list(metrics) if not isinstance(each, Metric)]:
            raise ArgumentTypeError(f"a metric must be an instance of paddle.metric.Metric, but got {others[0]!r}")
        self._adapter.amp = AmpConfig(amp_configs)
        self._optimizer, self._loss, self._metrics = optimizer, loss, to_list(metrics)
        self._adapter.prepare()

    def parameters(self, *args: object, **kwargs: object) -> list[Parameter]:
        return [*self.network.parameters()]

    def summary(self, input_size: InputSize | None = None, dtype: OneOrMany[DTypeLike] | None = None) -> dict[str, int]:
        """Prints the network's layers, as `paddle.summary` does. The default size is that of the model's inputs."""
        known = self._inputs or getattr(self._adapter, "seen_inputs", None)
        return summary(self.network, known if input_size is None else input_size, dtype)

    def train_batch(self, inputs: object, labels: object = None, update: bool = True) -> Results:
        """Returns the losses, or if there are metrics, the pair of those and what each metric's `update` gave.

        Without `update`, the gradients are kept and added to those of the next batch.
        """
        self.mode = "train"
        return self._results(self._adapter.train(to_list(inputs), to_list(labels), update))

    def eval_batch(self, inputs: object, labels: object = None) -> Results:
        """Returns what `train_batch` does, or with no loss only the metrics."""
        self.mode = "eval"
        return self._results(self._adapter.evaluate(to_list(inputs), to_list(labels)))

    def predict_batch(self, inputs: object) -> Arrays:
        self.mode = "test"
        return self._adapter.predict(to_list(inputs))

    def _results(self, step: Step) -> Results:
        metrics = [metric.update(*state) for metric, state in zip(self._metrics, step.states)]
        return (step.losses, metrics) if step.losses and metrics else step.losses or metrics

    def fit(
        self,
        train_data: Data | None = None,
        eval_data: Data | None = None,
        batch_size: int | Sequence[int] = 1,
        epochs: int = 1,
        eval_freq: int = 1,
        log_freq: int = 10,
        save_dir: PathLike | None = None,
        save_freq: int = 1,
        verbose: int = 2,
        drop_last: bool = False,
        shuffle: bool = True,
        num_workers: int = 0,
        callbacks: Callbacks = None,
        accumulate_grad_batches: int = 1,
        num_iters: int | None = None,
    ) -> None:
        """Trains for `epochs`, or else for `num_iters` steps. `batch_size` may be a pair, the second for evaluation.

        Differs: `num_iters` counts only the steps of training, and a model that was stopped early can be trained again.
        """
        if train_data is None:
            raise ArgumentError("fit needs train_data")
        sizes = to_list(batch_size)
        loader = _loader(train_data, sizes[0], num_workers, shuffle, drop_last)
        eval_loader = None if eval_data is None else _loader(eval_data, sizes[-1], num_workers)
        length, steps = _length(loader), _steps(loader, num_iters)
        if num_iters is not None and length:
            epochs = num_iters // length + 1
        listeners = config_callbacks(
            callbacks, self, None, epochs, steps, log_freq, verbose, save_freq, save_dir, self._metrics_name()
        )
        if eval_loader is None and any(isinstance(each, EarlyStopping) for each in listeners):
            warn("EarlyStopping does nothing without eval_data")

        def train(step: int, inputs: list[object], labels: list[object]) -> Results:
            return self.train_batch(inputs, labels, (step + 1) % accumulate_grad_batches == 0 or step + 1 == length)

        self.stop_training, steps_left, logs = False, num_iters, Logs()
        listeners.on_begin("train")
        for epoch in range(epochs):
            listeners.on_epoch_begin(epoch)
            logs = self._scored_pass("train", train, loader, listeners, steps_left)
            listeners.on_epoch_end(epoch, logs)
            if eval_loader is not None and epoch % eval_freq == 0:
                self._evaluate(eval_loader, listeners, None)
            if steps_left is not None:
                steps_left -= cast(int, logs.get("step", -1)) + 1
            if self.stop_training or steps_left == 0:
                break
        listeners.on_end("train", logs)

    def evaluate(
        self,
        eval_data: Data,
        batch_size: int = 1,
        log_freq: int = 10,
        verbose: int = 2,
        num_workers: int = 0,
        callbacks: Callbacks = None,
        num_iters: int | None = None,
    ) -> Logs:
        """Returns each metric over all the data, by name. As in Paddle, "loss" lists the losses of the last batch."""
        names = self._metrics_name()
        listeners = config_callbacks(callbacks, self, log_freq=log_freq, verbose=verbose, metrics=names)
        logs = self._evaluate(_loader(eval_data, batch_size, num_workers), listeners, num_iters)
        if not logs:
            raise ArgumentError("eval_data gave no batch")
        return {name: logs[name] for name in names}

    def predict(
        self,
        test_data: Data,
        batch_size: int = 1,
        num_workers: int = 0,
        stack_outputs: bool = False,
        verbose: int = 1,
        callbacks: Callbacks = None,
    ) -> list[tuple[np.ndarray, ...]] | Arrays:
        """Returns, for each output, the array of each batch, or with `stack_outputs` those joined into one.

        Differs: outputs with one axis are joined end to end. With several workers, each gets every sample's results.
        """
        loader, logs, batches = _loader(test_data, batch_size, num_workers), Logs(), []
        listeners = config_callbacks(callbacks, self, verbose=verbose)
        listeners.on_begin("predict", {"steps": _length(loader)})
        for _, inputs, _ in self._batches("predict", loader, listeners, logs, None):
            batches.append(self.predict_batch(inputs))
        listeners.on_end("predict", logs)
        outputs = list(zip(*batches))
        return [np.concatenate(list(map(np.atleast_1d, each))) for each in outputs] if stack_outputs else outputs

    def _evaluate(self, loader: Batches, listeners: CallbackList, limit: int | None) -> Logs:
        listeners.on_begin("eval", {"steps": _steps(loader, limit), "metrics": self._metrics_name()})
        logs = self._scored_pass("eval", lambda _, *batch: self.eval_batch(*batch), loader, listeners, limit)
        listeners.on_end("eval", logs)
        return logs

    def _scored_pass(
        self,
        mode: str,
        run: Callable[..., Results],
        loader: Batches,
        listeners: CallbackList,
        limit: int | None,
    ) -> Logs:
        logs, names = Logs(), self._metrics_name()
        self._reset_metrics()  # of what the batch methods, or an interrupted pass, have left
        for batch in self._batches(mode, loader, listeners, logs, limit):
            results = run(*batch)
            losses = cast(Arrays, results[0] if self._metrics else results) if self._loss else None
            values = [value for metric in self._metrics for value in to_list(metric.accumulate())]
            values[:0] = [] if losses is None else [list(map(_number, losses))]
            if len(values) != len(names):
                raise ArgumentError(f"the results are named {names}, but there are {len(values)} of them")
            logs.update(zip(names, values))
        self._reset_metrics()
        return logs

    def _batches(
        self, mode: str, loader: Batches, listeners: CallbackList, logs: Logs, limit: int | None
    ) -> Iterator[tuple[int, list[object], list[object]]]:
        """Yields each step's number, inputs and labels, between the calls that begin and end a batch."""
        count, workers = len(self._input_names()), self._adapter.workers
        is_gathered = mode != "train" and workers > 1
        is_shared = isinstance(getattr(loader, "batch_sampler", None), DistributedBatchSampler)
        left = len(cast(DataLoader, loader).dataset) if is_gathered and is_shared else None
        try:
            for step, batch in enumerate(itertools.islice(loader, limit)):
                fields = flatten(batch)
                rows = _rows(fields[0]) * workers
                if left is not None:
                    self._adapter.rows = rows = min(rows, left)
                    left -= rows
                listeners.on_batch_begin(mode, step, logs)
                yield step, fields[:count], fields[count:]
                logs.update(step=step, batch_size=rows)
                listeners.on_batch_end(mode, step, logs)
        finally:
            self._adapter.rows = None

    def _input_names(self) -> list[str | None]:
        return [each.name for each in self._inputs] or [*_parameter_names(self.network)] or ["input"]

    def _metrics_name(self) -> list[str]:
        return ["loss"] * bool(self._loss) + [name for metric in self._metrics for name in to_list(metric.name())]

    def _reset_metrics(self) -> None:
        for metric in self._metrics:
            metric.reset()

    def save(self, path: PathLike, training: bool = True) -> None:
        """Saves `PATH.pdparams` and the optimizer's `PATH.pdopt`, or without `training` an inference model."""
        if job.current().rank != 0:
            return
        if not training:
            self._adapter.save_for_inference(path)
            return
        prefix, states = folder.as_prefix(path), self._adapter.states_to_save()
        # An empty state is written only over an older one, which would otherwise be loaded with these weights.
        kept = [each for each in states if states[each] or each == ".pdparams" or os.path.exists(f"{prefix}{each}")]
        folder.save_files(prefix.parent, {prefix.name + each: _files.writer_of(states[each]) for each in kept})

    def load(self, path: PathLike, skip_mismatch: bool = False, reset_optimizer: bool = False) -> None:
        """Loads what `save` wrote. With `skip_mismatch`, a weight that is absent or has another shape keeps its value.

        The optimizer's state is loaded too, unless `reset_optimizer` is set or a weight was skipped.
        """
        prefix = folder.pickles_prefix(folder.as_prefix(path))
        saved, weights, wanted = _state(f"{prefix}.pdparams"), {}, self.network.state_dict()
        for key, variable in wanted.items():
            shape = list(np.shape(saved[key])) if key in saved else None  # type: ignore[call-overload]
            if shape == list(variable.shape):
                weights[key] = saved[key]
                continue
            found = f"lacks '{key}'" if shape is None else f"has '{key}' as {shape}, not {list(variable.shape)}"
            if not skip_mismatch:
                raise MismatchError(f"{prefix}.pdparams {found}", "Pass skip_mismatch=True to load the rest.")
            warn(f"{prefix}.pdparams {found}, so that keeps its value")
        resumes = not reset_optimizer and len(weights) == len(wanted)
        paths = f"{prefix}.pdopt", f"{prefix}.pdscaler"
        self._adapter.load(weights, *(_state(each) if resumes and os.path.exists(each) else None for each in paths))


def _state(path: str) -> State:
    if not isinstance(state := _files.load(path, return_numpy=True), Mapping):
        raise MismatchError(f"{path} holds a {type(state).__name__}, not a state dict")
    return state


def _checked_specs(argument: str, given: OneOrMany[InputSpec] | None) -> list[InputSpec]:
    specs = to_list(given)
    if not all(isinstance(each, InputSpec) and each.name for each in specs):
        raise ArgumentError(f"{argument} takes InputSpecs that have names, but got {given!r}")
    return specs


def _parameter_names(network: Layer) -> list[str]:
    parameters = inspect.signature(network.forward).parameters.values()
    return [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD and each.name != "self"]


def _loader(data: Data, size: int, workers: int, shuffle: bool = False, drop_last: bool = False) -> Batches:
    if isinstance(data, IterableDataset):
        return DataLoader(data, batch_size=size, drop_last=drop_last, num_workers=workers)
    if isinstance(data, Dataset):
        sampler = DistributedBatchSampler(data, size, shuffle=shuffle, drop_last=drop_last)
        if not len(sampler):
            raise ArgumentError(f"a dataset of {len(data)} samples gives no batch of {size}")
        return DataLoader(data, batch_sampler=sampler, num_workers=workers)
    return data


def _length(loader: Batches) -> int | None:
    try:
        return len(cast(Sized, loader))
    except (TypeError, ValueError, RuntimeError):
        return None


def _steps(loader: Batches, limit: int | None) -> int | None:
    if limit is not None and limit < 1:
        raise ArgumentError(f"num_iters must be positive, but got {limit}")
    length = _length(loader)
    return length if length is None or limit is None else min(length, limit)


def _rows(field: object) -> int:
    shape = getattr(field, "shape", ())
    return next(iter(shape() if callable(shape) else shape), 1)


def _number(loss: np.ndarray) -> object:
    """Returns a loss as the logs hold it: a Python float from 2.5 on, and before that one of NumPy's."""
    return loss.item(0) if dialect().has_zero_dim else loss.flat[0]
