"""The callbacks that steer training: checkpoints, learning rates and stopping."""

import math
import os

from oarlock.errors import ArgumentError, warn
from oarlock.ir.aliases import PathLike
from oarlock.paddle.hapi.callbacks._base import Callback, Logs, is_first_worker, number_in
from oarlock.paddle.optimizer import lr


class ModelCheckpoint(Callback):
    """Saves the model as `save_dir/EPOCH` every `save_freq` epochs, and at the end as `save_dir/final`."""

    def __init__(self, save_freq: int = 1, save_dir: PathLike | None = None) -> None:
        super().__init__()
        self.save_freq, self.save_dir = save_freq, save_dir

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        if epoch % self.save_freq == 0:
            self._save(str(epoch))

    def on_train_end(self, logs: Logs | None = None) -> None:
        self._save("final")

    def _save(self, name: str) -> None:
        if self.save_dir and is_first_worker():
            path = os.path.join(self.save_dir, name)
            print(f"save checkpoint at {os.path.abspath(path)}")
            self.model.save(path)


class LRScheduler(Callback):
    """Advances the optimizer's scheduler after each step, or after each epoch."""

    def __init__(self, by_step: bool = True, by_epoch: bool = False) -> None:
        if by_step and by_epoch:
            raise ArgumentError("a scheduler advances by step or by epoch; for the latter, pass by_step=False too")
        super().__init__()
        self.by_step, self.by_epoch = by_step, by_epoch

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        if self.by_epoch:
            self._advance()

    def on_train_batch_end(self, step: int, logs: Logs | None = None) -> None:
        if self.by_step:
            self._advance()

    def _advance(self) -> None:
        if isinstance(scheduler := getattr(self.model._optimizer, "_learning_rate", None), lr.LRScheduler):
            scheduler.step()


class _Monitor(Callback):
    """Watches one result of each evaluation. In "auto" mode, higher is better if its name contains "acc"."""

    def __init__(self, monitor: str, mode: str, min_delta: float, patience: int, verbose: int) -> None:
        super().__init__()
        if mode not in ("auto", "min", "max"):
            warn(f"the mode must be 'auto', 'min' or 'max', so {mode!r} is taken as 'auto'")
        self.monitor, self.min_delta, self.patience, self.verbose = monitor, min_delta, patience, verbose
        self._sign = 1 if mode == "max" or (mode != "min" and "acc" in monitor) else -1
        self._worst = -self._sign * math.inf

    def _watched(self, logs: Logs | None) -> float | None:
        if self.monitor not in (logs or {}):
            warn(f"{type(self).__name__} monitors '{self.monitor}', which is neither the loss nor a metric")
        return number_in(logs, self.monitor)

    def _improves(self, value: float, best: float) -> bool:
        return self._sign * (value - best) > self.min_delta


class EarlyStopping(_Monitor):
    """Stops training once `patience` evaluations in a row have not improved on the best, or on `baseline`.

    As in Paddle, a patience of 0 stops at the first evaluation. The best model is saved as `best_model` in the
    `save_dir` of `fit`.
    """

    def __init__(
        self,
        monitor: str = "loss",
        mode: str = "auto",
        patience: int = 0,
        verbose: int = 1,
        min_delta: float = 0,
        baseline: float | None = None,
        save_best_model: bool = True,
    ) -> None:
        super().__init__(monitor, mode, abs(min_delta), patience, verbose)
        self.baseline, self.save_best_model, self.stopped_epoch = baseline, save_best_model, 0
        self.save_dir: PathLike | None = None
        self._reset()

    def _reset(self) -> None:
        self.wait_epoch, self.best_value = 0, self._worst if self.baseline is None else self.baseline

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self._reset()

    def on_eval_end(self, logs: Logs | None = None) -> None:
        if (value := self._watched(logs)) is None:
            return
        path = os.path.join(self.save_dir, "best_model") if self.save_best_model and self.save_dir else None
        self.wait_epoch += 1
        self.stopped_epoch += 1
        if self._improves(value, self.best_value):
            self.wait_epoch, self.best_value = 0, value
            if path:
                self.model.save(path)
        if self.wait_epoch >= self.patience:
            self.model.stop_training = True
            if self.verbose > 0:
                print(f"Epoch {self.stopped_epoch}: Early stopping.")
                if path:
                    print(f"The best model is at {os.path.abspath(path)}")


class ReduceLROnPlateau(_Monitor):
    """Multiplies the learning rate by `factor` once `patience` evaluations in a row have not improved.

    It then waits for `cooldown` evaluations.

    Differs: it works in static mode too, where Paddle reports a new rate and keeps the old one.
    """

    def __init__(
        self,
        monitor: str = "loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 1,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0,
    ) -> None:
        if factor >= 1:
            raise ArgumentError(f"factor must be less than 1, but got {factor}")
        super().__init__(monitor, mode, min_delta, patience, verbose)
        self.factor, self.cooldown, self.min_lr, self.epoch = factor, cooldown, min_lr, 0
        self._reset()

    def _reset(self) -> None:
        self.best, self.wait, self.cooldown_counter = self._worst, 0, 0

    def in_cooldown(self) -> bool:
        return self.cooldown_counter > 0

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self._reset()

    def on_eval_end(self, logs: Logs | None = None) -> None:
        if (value := self._watched(logs)) is None:
            return
        if not isinstance(rate := getattr(self.model._optimizer, "_learning_rate", None), float):
            warn(f"ReduceLROnPlateau needs a learning rate that is a float, but it is a {type(rate).__name__}")
            return
        self.epoch += 1
        if self.in_cooldown():
            self.cooldown_counter, self.wait = self.cooldown_counter - 1, 0
        if self._improves(value, self.best):
            self.best, self.wait = value, 0
        elif not self.in_cooldown():
            self.wait += 1
            if self.wait >= self.patience and rate > self.min_lr:
                self._reduce(float(max(rate * self.factor, self.min_lr)))

    def _reduce(self, rate: float) -> None:
        self.model._adapter.set_rate(rate)
        self.cooldown_counter, self.wait = self.cooldown, 0
        if self.verbose > 0 and is_first_worker():
            print(f"\nEpoch {self.epoch}: the learning rate is now {rate}.")
