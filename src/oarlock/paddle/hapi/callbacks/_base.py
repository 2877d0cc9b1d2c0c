"""The base class of callbacks, and a list of them."""

import numbers
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, TypeAlias, TypedDict

from oarlock.distributed import job

if TYPE_CHECKING:
    from oarlock.paddle.hapi.model import Model

Logs: TypeAlias = dict[str, object]  # "loss" (a list), each metric, "step" and "batch_size"; or "steps" and "metrics"


class Params(TypedDict, total=False):
    batch_size: int | None
    epochs: int | None
    steps: int | None
    verbose: int
    metrics: list[str]


def is_first_worker() -> bool:
    return job.current().rank == 0


def number_in(logs: Logs | None, name: str) -> float | None:
    """Returns the value of that name if it is a number, or its first item if it is a list."""
    value = (logs or {}).get(name)
    value = value[0] if isinstance(value, (list, tuple)) else value
    return float(value) if isinstance(value, numbers.Real) else None


class Callback:
    """The base class of callbacks. A subclass overrides the `on_` methods that it needs."""

    model: "Model"

    def __init__(self) -> None:
        self.model = None  # type: ignore[assignment]  # until a run begins
        self.params: Params = {}

    def set_params(self, params: Params) -> None:
        self.params = params

    def set_model(self, model: "Model") -> None:
        self.model = model

    def on_train_begin(self, logs: Logs | None = None) -> None:
        pass

    def on_train_end(self, logs: Logs | None = None) -> None:
        pass

    def on_eval_begin(self, logs: Logs | None = None) -> None:
        pass

    def on_eval_end(self, logs: Logs | None = None) -> None:
        pass

    def on_predict_begin(self, logs: Logs | None = None) -> None:
        pass

    def on_predict_end(self, logs: Logs | None = None) -> None:
        pass

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        pass

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        pass

    def on_train_batch_begin(self, step: int, logs: Logs | None = None) -> None:
        pass

    def on_train_batch_end(self, step: int, logs: Logs | None = None) -> None:
        pass

    def on_eval_batch_begin(self, step: int, logs: Logs | None = None) -> None:
        pass

    def on_eval_batch_end(self, step: int, logs: Logs | None = None) -> None:
        pass

    def on_predict_batch_begin(self, step: int, logs: Logs | None = None) -> None:
        pass

    def on_predict_batch_end(self, step: int, logs: Logs | None = None) -> None:
        pass


class CallbackList:
    """Calls several callbacks in turn. A mode is "train", "eval" or "predict"."""

    def __init__(self, callbacks: Iterable[Callback] = ()) -> None:
        self.callbacks = list(callbacks)

    def __iter__(self) -> Iterator[Callback]:
        return iter(self.callbacks)

    def append(self, callback: Callback) -> None:
        self.callbacks.append(callback)

    def _call(self, method: str, *args: object) -> None:
        for callback in self:
            getattr(callback, method)(*args)

    def set_params(self, params: Params) -> None:
        self._call("set_params", params)

    def set_model(self, model: "Model | None") -> None:
        self._call("set_model", model)

    def on_begin(self, mode: str, logs: Logs | None = None) -> None:
        self._call(f"on_{mode}_begin", logs)

    def on_end(self, mode: str, logs: Logs | None = None) -> None:
        self._call(f"on_{mode}_end", logs)

    def on_epoch_begin(self, epoch: int | None = None, logs: Logs | None = None) -> None:
        self._call("on_epoch_begin", epoch, logs)

    def on_epoch_end(self, epoch: int | None = None, logs: Logs | None = None) -> None:
        self._call("on_epoch_end", epoch, logs)

    def on_batch_begin(self, mode: str, step: int | None = None, logs: Logs | None = None) -> None:
        self._call(f"on_{mode}_batch_begin", step, logs)

    def on_batch_end(self, mode: str, step: int | None = None, logs: Logs | None = None) -> None:
        self._call(f"on_{mode}_batch_end", step, logs)
