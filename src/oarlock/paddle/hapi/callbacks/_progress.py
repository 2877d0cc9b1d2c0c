"""The log that `Model` prints."""

import time
from collections.abc import Sequence
from typing import cast

from oarlock.paddle.hapi.callbacks._base import Callback, Logs, is_first_worker
from oarlock.paddle.hapi.progressbar import ProgressBar


class _Pass:
    """The counts and times of one pass over a loader."""

    def __init__(self, steps: int | None, names: Sequence[str], verbose: int) -> None:
        self.steps, self.names, self._verbose = steps, names, verbose
        self.step = self.samples = 0
        self._bar = ProgressBar(steps, verbose=verbose)
        self._mark = time.time()
        self._begin_interval()

    def _begin_interval(self) -> None:
        self._reading = self._running = 0.0
        self._reported = self.step, self.samples

    def _lap(self) -> float:
        before, self._mark = self._mark, time.time()
        return self._mark - before

    def begin_batch(self) -> None:
        self._reading += self._lap()

    def end_batch(self, samples: int) -> None:
        self._running += self._lap()
        self.step, self.samples = self.step + 1, self.samples + samples

    def report(self, logs: Logs) -> None:
        values = [(name, logs[name]) for name in self.names if name in logs]
        if self._verbose == 3:
            steps, samples = max(self.step - self._reported[0], 1), self.samples - self._reported[1]
            values += [
                ("avg_reader_cost", f"{self._reading / steps:.5f} sec"),
                ("avg_batch_cost", f"{self._running / steps:.5f} sec"),
                ("ips", f"{samples / (self._reading + self._running or 1):.5f} samples/sec"),
            ]
            self._begin_interval()
        self._bar.update(self.step, values)


class ProgBarLogger(Callback):
    """Prints the loss and the metrics every `log_freq` steps.

    At `verbose` 1 it draws a bar, at 2 it prints lines, and at 3 those have timings too.
    """

    def __init__(self, log_freq: int = 1, verbose: int = 2) -> None:
        super().__init__()
        self.log_freq, self.verbose = log_freq, verbose
        self.epochs: int | None = None
        self.steps: int | None = None
        self._passes: dict[str, _Pass] = {}

    def _is_print(self) -> bool:
        return bool(self.verbose) and is_first_worker()

    def _say(self, line: str) -> None:
        if self._is_print():
            print(line)

    def _updates(self, logs: Logs | None, mode: str) -> None:
        if self._is_print():
            self._passes[mode].report(logs or {})

    def _begin(self, mode: str, logs: Logs | None) -> None:
        steps, names = (logs or {}).get("steps"), (logs or {}).get("metrics", [])
        self._passes[mode] = _Pass(cast("int | None", steps), cast("list[str]", names), self.verbose)

    def _end_batch(self, mode: str, logs: Logs | None) -> None:
        current = self._passes[mode]
        current.end_batch(cast(int, (logs or {}).get("batch_size", 1)))
        if current.step % self.log_freq == 0 and (current.steps is None or current.step < current.steps):
            self._updates(logs, mode)

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self.epochs = self.params["epochs"]
        self._say("Each line gives the loss of its own step, and the metrics over the epoch so far.")

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self.epoch, self.steps = epoch, self.params["steps"]
        self._say(f"Epoch {epoch + 1}/{self.epochs}")
        self._begin("train", {"steps": self.steps, "metrics": self.params["metrics"]})

    def on_train_batch_begin(self, step: int, logs: Logs | None = None) -> None:
        self._passes["train"].begin_batch()

    def on_train_batch_end(self, step: int, logs: Logs | None = None) -> None:
        self._end_batch("train", logs)

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        if self.steps is not None:
            self._updates(logs, "train")

    def on_eval_begin(self, logs: Logs | None = None) -> None:
        self._say("Eval begin...")
        self._begin("eval", logs)

    def on_eval_batch_begin(self, step: int, logs: Logs | None = None) -> None:
        self._passes["eval"].begin_batch()

    def on_eval_batch_end(self, step: int, logs: Logs | None = None) -> None:
        self._end_batch("eval", logs)

    def on_eval_end(self, logs: Logs | None = None) -> None:
        if self._passes["eval"].steps is not None:
            self._updates(logs, "eval")
            self._say(f"Eval samples: {self._passes['eval'].samples}")

    def on_predict_begin(self, logs: Logs | None = None) -> None:
        self._say("Predict begin...")
        self._begin("test", logs)

    def on_predict_batch_begin(self, step: int, logs: Logs | None = None) -> None:
        self._passes["test"].begin_batch()

    def on_predict_batch_end(self, step: int, logs: Logs | None = None) -> None:
        self._end_batch("test", logs)

    def on_predict_end(self, logs: Logs | None = None) -> None:
        if self._passes["test"].step % self.log_freq or self.verbose == 1:
            self._updates(logs, "test")
        self._say(f"Predict samples: {self._passes['test'].samples}")
