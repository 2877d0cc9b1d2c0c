"""A `Model` in dygraph mode."""

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from oarlock.errors import ArgumentError, RunError, warn
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.mode import Untraced
from oarlock.ir.aliases import PathLike
from oarlock.ir.variable import Variable
from oarlock.paddle import amp, jit, tensor
from oarlock.paddle.framework import DataParallel
from oarlock.paddle.hapi._adapter import Adapter, Arrays, State, Step, to_list
from oarlock.paddle.static.input import InputSpec

if TYPE_CHECKING:
    from oarlock.paddle.hapi.model import Model


def _tensors(values: Sequence[object]) -> list[Variable]:
    """Converts arrays and numbers. Anything else, such as a string, reaches the network as it is."""
    convertible = (np.ndarray, np.generic, int, float, list, tuple)
    return [tensor.to_tensor(each) if isinstance(each, convertible) else each for each in values]  # type: ignore[misc]


def _arrays(values: Sequence[object]) -> Arrays:
    return [each.numpy() if isinstance(each, Variable) else np.asarray(each) for each in values]


class DygraphAdapter(Adapter):
    def __init__(self, model: "Model") -> None:
        super().__init__(model)
        self._parallel = DataParallel(model.network) if self.workers > 1 else None
        self._scaler: amp.GradScaler | None = None
        self.seen_inputs: list[InputSpec] | None = None  # those of the first batch

    def prepare(self) -> None:
        self._scaler = None
        if self.amp.level == "O0":
            return
        if self.amp.black_varnames or self.amp.uses_guard is not None:
            raise ArgumentError("amp_configs takes custom_black_varnames and use_fp16_guard only in static mode")
        self._scaler = amp.GradScaler(**self.amp.scaling)
        if self.amp.level == "O2" and self.model._optimizer is not None:
            amp.decorate(self.model.network, self.model._optimizer, "O2")

    def _forward(self, network: Layer, inputs: Sequence[object]) -> list[Variable]:
        given = _tensors(inputs)
        if self.seen_inputs is None and all(isinstance(each, Variable) for each in given):
            names = self.model._input_names()
            self.seen_inputs = [InputSpec(each.shape or [1], each.dtype, name) for each, name in zip(given, names)]
        return to_list(network(*given))

    def train(self, inputs: Sequence[object], labels: Sequence[object], update: bool) -> Step:
        optimizer, network, scaler, targets = self.optimizer, self.model.network, self._scaler, _tensors(labels)
        network.train()
        with contextlib.nullcontext() if scaler is None else amp.auto_cast(level=self.amp.level, **self.amp.lists):
            outputs = self._forward(network if self._parallel is None else self._parallel, inputs)
        losses = self.losses(outputs, targets)
        total = losses[0] if len(losses) == 1 else tensor.add_n(losses)
        total = total if scaler is None else scaler.scale(total)
        total.backward()
        if update:
            optimizer.minimize(total) if scaler is None else scaler.minimize(optimizer, total)
            network.clear_gradients()
        with Untraced():
            return Step(_arrays(losses), list(map(_arrays, self.states(outputs, targets))))

    def evaluate(self, inputs: Sequence[object], labels: Sequence[object]) -> Step:
        self.model.network.eval()
        with Untraced():
            outputs, targets = self._forward(self.model.network, inputs), _tensors(labels)
            losses = self.losses(outputs, targets)
            states = self.states(self._whole(outputs), self._whole(targets)) if self.model._metrics else []
        return Step(_arrays(losses), list(map(_arrays, states)))

    def predict(self, inputs: Sequence[object]) -> Arrays:
        self.model.network.eval()
        with Untraced():
            outputs = self._forward(self.model.network, inputs)
            return _arrays(outputs if self.rows is None else self._whole(outputs))

    def _whole(self, values: Sequence[Variable]) -> list[Variable]:
        return [each if self.rows is None else each[: self.rows] for each in self.gathered(values)]

    def set_rate(self, rate: float) -> None:
        self.optimizer.set_lr(rate)

    def states_to_save(self) -> dict[str, State]:
        owners = {".pdparams": self.model.network, ".pdopt": self.model._optimizer, ".pdscaler": self._scaler}
        return {suffix: owner.state_dict() for suffix, owner in owners.items() if owner is not None}

    def load(self, weights: State, optimizer: State | None, scaler: State | None) -> None:
        if optimizer and self.model._optimizer is not None:  # first, since it may refuse its state
            self.model._optimizer.set_state_dict(optimizer)
        self.model.network.set_state_dict({**self.model.network.state_dict(), **weights})
        if scaler and self._scaler is not None:
            self._scaler.load_state_dict(scaler)

    def save_for_inference(self, path: PathLike) -> None:
        if not (specs := self.model._inputs or self.seen_inputs):
            raise RunError("the shapes of the inputs are not known", "Pass `inputs` to Model, or run a batch first.")
        if not self.model._inputs:
            shapes = [list(each.shape) for each in specs]
            warn(f"the saved model takes only the first batch's shapes, {shapes}; for others, give Model `inputs`")
        jit.save(self.model.network, path, specs)
