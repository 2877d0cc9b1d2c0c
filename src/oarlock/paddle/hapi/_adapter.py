"""What running a batch needs in either mode."""

import abc
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from oarlock.distributed import job
from oarlock.errors import RunError
from oarlock.ir.aliases import PathLike
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle.distributed import all_gather
from oarlock.paddle.hapi._amp import AmpConfig
from oarlock.paddle.optimizer import Optimizer

if TYPE_CHECKING:
    from oarlock.paddle.hapi.model import Model

_T = TypeVar("_T")
Arrays = list[np.ndarray]
State = Mapping[str, object]


def to_list(value: _T | Sequence[_T] | None) -> list[_T]:
    if value is None:
        return []
    return list(value) if isinstance(value, (list, tuple)) else [value]  # type: ignore[list-item]


class Step(NamedTuple):
    losses: Arrays
    states: list[Arrays]  # for each metric, the arguments of its `update`


class Adapter(abc.ABC):
    """Runs a model's batches, and moves its state, in one mode."""

    def __init__(self, model: "Model") -> None:
        self.model, self.amp = model, AmpConfig()
        self.workers = job.current().size
        # Of a batch that is gathered from all workers, how many rows to keep. The rest are a sampler's padding.
        self.rows: int | None = None

    @property
    def optimizer(self) -> Optimizer:
        if self.model._optimizer is None or self.model._loss is None:
            raise RunError("training needs an optimizer and a loss", "Pass them to Model.prepare first.")
        return self.model._optimizer

    def losses(self, outputs: Sequence[Variable], labels: Sequence[Variable]) -> list[Variable]:
        return to_list(self.model._loss(*outputs, *labels)) if self.model._loss else []

    def states(self, outputs: Sequence[Variable], labels: Sequence[Variable]) -> list[list[Variable]]:
        return [to_list(metric.compute(*outputs, *labels)) for metric in self.model._metrics]  # type: ignore[arg-type]

    def gathered(self, values: Sequence[Variable]) -> list[Variable]:
        """Joins each value's rows from all workers."""
        if self.workers == 1:
            return list(values)
        parts: list[list[Variable]] = [[] for _ in values]
        for each, value in zip(parts, values):
            all_gather(each, value)
        return list(map(tensor.concat, parts))

    @abc.abstractmethod
    def prepare(self) -> None: ...

    @abc.abstractmethod
    def train(self, inputs: Sequence[object], labels: Sequence[object], update: bool) -> Step: ...

    @abc.abstractmethod
    def evaluate(self, inputs: Sequence[object], labels: Sequence[object]) -> Step: ...

    @abc.abstractmethod
    def predict(self, inputs: Sequence[object]) -> Arrays: ...

    @abc.abstractmethod
    def set_rate(self, rate: float) -> None: ...

    @abc.abstractmethod
    def states_to_save(self) -> dict[str, State]:
        """Returns the state of the network, the optimizer and the loss scaler, each by its file's suffix."""

    @abc.abstractmethod
    def load(self, weights: State, optimizer: State | None, scaler: State | None) -> None: ...

    @abc.abstractmethod
    def save_for_inference(self, path: PathLike) -> None: ...
