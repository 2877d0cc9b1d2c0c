"""The callbacks that send the loss and the metrics to a dashboard."""

import contextlib
import functools
from collections.abc import Iterable, Mapping
from typing import Protocol, cast

from oarlock.frontend.optional_libraries import optional_library
from oarlock.paddle.hapi.callbacks._base import Callback, Logs, is_first_worker, number_in


class _Dashboard(Callback):
    """Writes the results of each training step by step, and those of each evaluation by epoch."""

    def __init__(self) -> None:
        super().__init__()
        self.epoch = self.train_step = 0
        self._is_fitting = False
        self._eval_names: Iterable[str] = ()

    def _write(self, mode: str, step: int, values: Mapping[str, float]) -> None:
        raise NotImplementedError

    def _close(self) -> None:
        raise NotImplementedError

    def _updates(self, mode: str, step: int, names: Iterable[str], logs: Logs | None) -> None:
        if is_first_worker():
            values = {f"{mode}/{name}": value for name in names if (value := number_in(logs, name)) is not None}
            self._write(mode, step, values)

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self._is_fitting, self.train_step = True, 0

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self.epoch = epoch

    def on_train_batch_end(self, step: int, logs: Logs | None = None) -> None:
        self.train_step += 1
        self._updates("train", self.train_step, self.params["metrics"], logs)

    def on_train_end(self, logs: Logs | None = None) -> None:
        self._is_fitting = False
        self._close()

    def on_eval_begin(self, logs: Logs | None = None) -> None:
        self._eval_names = cast("list[str]", (logs or {}).get("metrics", []))

    def on_eval_end(self, logs: Logs | None = None) -> None:
        self._updates("eval", self.epoch, self._eval_names, logs)
        if not self._is_fitting:
            self._close()


class _LogWriter(Protocol):
    def add_scalar(self, tag: str, value: float, step: int) -> None: ...

    def close(self) -> None: ...


class VisualDL(_Dashboard):
    """Writes logs for VisualDL, which must be installed, in `log_dir`."""

    def __init__(self, log_dir: str) -> None:
        super().__init__()
        self.log_dir = log_dir

    @functools.cached_property
    def writer(self) -> _LogWriter:
        return optional_library("visualdl", "visualdl", "this callback").LogWriter(self.log_dir)

    def _write(self, mode: str, step: int, values: Mapping[str, float]) -> None:
        for tag, value in values.items():
            self.writer.add_scalar(tag=tag, step=step, value=value)

    def _close(self) -> None:
        with contextlib.suppress(KeyError):
            vars(self).pop("writer").close()


class _Run(Protocol):
    def define_metric(self, name: str, step_metric: str = ...) -> object: ...

    def log(self, data: Mapping[str, float]) -> None: ...

    def finish(self) -> None: ...


class WandbCallback(_Dashboard):
    """Logs to Weights & Biases. The arguments are those of `wandb.init`, which is called unless a run is open."""

    _AXES = (("train", "train/step"), ("eval", "epoch"))

    def __init__(
        self,
        project: str | None = None,
        entity: str | None = None,
        name: str | None = None,
        dir: str | None = None,
        mode: str | None = None,
        job_type: str | None = None,
        **kwargs: object,
    ) -> None:
        super().__init__()
        self.wandb = optional_library("wandb", "wandb", "this callback")
        self.wandb_args = dict(
            project=project, entity=entity, name=name, dir=dir, mode=mode, job_type=job_type, **kwargs
        )
        self._run = self._open() if is_first_worker() else None

    def _open(self) -> _Run:
        run: _Run = self.wandb.run or self.wandb.init(**self.wandb_args)
        for mode, axis in self._AXES:
            run.define_metric(axis)
            run.define_metric(f"{mode}/*", step_metric=axis)
        return run

    @property
    def run(self) -> _Run | None:
        if self._run is None and is_first_worker():
            self._run = self._open()
        return self._run

    def _write(self, mode: str, step: int, values: Mapping[str, float]) -> None:
        if self.run is not None:
            self.run.log({dict(self._AXES)[mode]: step, **values})

    def _close(self) -> None:
        if self._run is not None:
            self._run.finish()
        self._run = None
