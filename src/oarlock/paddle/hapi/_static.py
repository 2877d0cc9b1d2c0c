"""A `Model` in static mode, where it has a program for each of training, evaluation and prediction."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from oarlock.errors import FeedError, RunError, UnsupportedError
from oarlock.frontend.execution.executor import Executor
from oarlock.frontend.mixed_precision.op_lists import AutoMixedPrecisionLists
from oarlock.frontend.mixed_precision.optimizer import decorate
from oarlock.frontend.places import chosen_place
from oarlock.frontend.saving.program_state import set_program_state
from oarlock.frontend.saving.variables import is_belong_to_optimizer
from oarlock.ir.aliases import PathLike
from oarlock.ir.defaults import default_main_program, default_startup_program, program_guard
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle.distributed import fleet
from oarlock.paddle.hapi._adapter import Adapter, Arrays, State, Step, to_list
from oarlock.paddle.optimizer.lr import LRScheduler
from oarlock.paddle.static import data, save_inference_model
from oarlock.runtime.scope import Scope, global_scope
from oarlock.runtime.weights import as_stored, cells_of
from oarlock.storage.state_file import NAME_TABLE

if TYPE_CHECKING:
    from oarlock.paddle.hapi.model import Model
    from oarlock.paddle.optimizer import Optimizer

_SCHEDULE = "LR_Scheduler"


class _Built(NamedTuple):
    program: Program
    inputs: list[Variable]
    labels: list[Variable]
    outputs: list[Variable]  # this worker's own
    fetches: list[list[Variable]]  # the losses and each metric's state, or in prediction every worker's outputs


class StaticAdapter(Adapter):
    def __init__(self, model: "Model") -> None:
        super().__init__(model)
        self._main, self._startup = default_main_program(), default_startup_program()
        self._built: dict[str, _Built] = {}

    def prepare(self) -> None:
        trains = self.model._optimizer is not None and self.model._loss is not None
        self._built = {mode: self._build(mode) for mode in ["train"] * trains + ["eval", "predict"]}
        self._executor, fresh = Executor(chosen_place()), Scope()
        # Weights that were loaded or trained before this call keep their values.
        self._executor.run(self._startup, scope=fresh)
        for name in fresh.local_var_names():
            known = global_scope().find_var(name)
            if known is None or known.value is None:
                global_scope().var(name).store(fresh.var(name).value, fresh.var(name).lod)

    def _build(self, mode: str) -> _Built:
        program = self._main.clone()
        with program_guard(program, self._startup):
            specs = self.model._inputs, [] if mode == "predict" else self.model._labels
            inputs, labels = ([data(str(each.name), each.shape, each.dtype) for each in group] for group in specs)
            outputs = to_list(self.model.network(*inputs))
            if mode == "predict":
                fetches = [outputs, self.gathered(outputs)]
            else:
                whole = (outputs, labels) if mode == "train" else (self.gathered(outputs), self.gathered(labels))
                fetches = [self.losses(outputs, labels), *self.states(*whole)]
            if mode == "train":
                self._minimize(tensor.add_n(fetches[0]))
        return _Built(program if mode == "train" else program.clone(for_test=True), inputs, labels, outputs, fetches)

    def _minimize(self, loss: Variable) -> None:
        optimizer = self.optimizer
        if self.amp.level != "O0":
            lists = AutoMixedPrecisionLists(**self.amp.lists, custom_black_varnames=self.amp.black_varnames)
            is_pure, guard = self.amp.level == "O2", self.amp.uses_guard
            wrapped = decorate(optimizer, lists, use_pure_fp16=is_pure, use_fp16_guard=guard, **self.amp.scaling)
            optimizer = cast("Optimizer", wrapped)
        if self.workers > 1:
            fleet.init(is_collective=True)
            optimizer = fleet.distributed_optimizer(optimizer)
        optimizer.minimize(loss)

    def _program(self, mode: str) -> _Built:
        if mode not in self._built:
            needs = " with an optimizer and a loss" * (mode == "train")
            raise RunError("the model has no program yet", f"Call Model.prepare{needs} first.")
        return self._built[mode]

    def _run(self, mode: str, inputs: Sequence[object], labels: Sequence[object]) -> list[Arrays]:
        built = self._program(mode)
        if len(inputs) != len(built.inputs) or len(labels) < len(built.labels):
            expected = f"{len(built.inputs)} inputs and {len(built.labels)} labels"
            raise FeedError(f"the model takes {expected}, but got {len(inputs)} and {len(labels)}")
        feed = {each.name: value for each, value in zip(built.inputs + built.labels, [*inputs, *labels])}
        results = iter(self._executor.run(built.program, feed, list(itertools.chain(*built.fetches))))
        return [[np.asarray(next(results)) for _ in group] for group in built.fetches]

    def train(self, inputs: Sequence[object], labels: Sequence[object], update: bool) -> Step:
        if not update:
            raise UnsupportedError("in static mode every batch updates the weights; gradients cannot be accumulated")
        losses, *states = self._run("train", inputs, labels)
        return Step(losses, states)

    def evaluate(self, inputs: Sequence[object], labels: Sequence[object]) -> Step:
        losses, *states = self._run("eval", inputs, labels)
        return Step(losses, list(map(self._trimmed, states)))

    def predict(self, inputs: Sequence[object]) -> Arrays:
        own, whole = self._run("predict", inputs, ())
        return own if self.rows is None else self._trimmed(whole)

    def _trimmed(self, arrays: Arrays) -> Arrays:
        return arrays if self.rows is None else [each[: self.rows] for each in arrays]

    def set_rate(self, rate: float) -> None:
        program = self._program("train").program
        variable = self.optimizer._learning_rate_map[program]
        self.optimizer._learning_rate = rate
        set_program_state(program, {variable.name: np.full([1], rate, np.asarray(_values([variable])[0]).dtype)})

    def _optimizer_variables(self) -> list[Variable]:
        built = self._built.get("train")
        return list(filter(is_belong_to_optimizer, built.program.list_vars())) if built else []

    def _scheduler(self) -> LRScheduler | None:
        rate = getattr(self.model._optimizer, "_learning_rate", None)
        return rate if isinstance(rate, LRScheduler) else None

    def states_to_save(self) -> dict[str, State]:
        weights, variables = self.model.network.state_dict(), self._optimizer_variables()
        names = {key: each.name for key, each in weights.items()}
        optimizer: dict[str, object] = dict(zip((each.name for each in variables), _values(variables)))
        if (scheduler := self._scheduler()) is not None:
            optimizer[_SCHEDULE] = scheduler.state_dict()
        parameters = dict(zip(weights, _values(list(weights.values()))))
        return {".pdparams": {**parameters, NAME_TABLE: names}, ".pdopt": optimizer}

    def load(self, weights: State, optimizer: State | None, scaler: State | None) -> None:
        variables = self.model.network.state_dict()
        state = {variables[key].name: value for key, value in weights.items()}
        if optimizer and (needed := [each.name for each in self._optimizer_variables()]):
            if lacking := [name for name in needed if name not in optimizer]:
                raise RunError(f"the optimizer's file lacks '{lacking[0]}'", "Pass reset_optimizer=True to skip it.")
            state |= {name: optimizer[name] for name in needed}
        if state:
            set_program_state(self._built["train"].program if "train" in self._built else self._main, state)
        if optimizer and _SCHEDULE in optimizer and (scheduler := self._scheduler()) is not None:
            scheduler.set_state_dict(optimizer[_SCHEDULE])  # type: ignore[arg-type]

    def save_for_inference(self, path: PathLike) -> None:
        built = self._program("predict")
        save_inference_model(path, built.inputs, built.outputs, self._executor, program=built.program)


def _values(variables: Sequence[Variable]) -> Arrays:
    cells = cells_of(global_scope(), variables)
    return [as_stored(cells[each.name]).array for each in variables]
