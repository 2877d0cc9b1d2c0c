"""A line of progress for each step."""

import shutil
import sys
import time
from collections.abc import Iterable
from typing import TextIO

import numpy as np

from oarlock.errors import ArgumentTypeError


class ProgressBar:
    """Reports `num` steps. At `verbose` 1 it redraws a bar, and at 2 or 3 it prints a line for each update."""

    def __init__(
        self,
        num: int | None = None,
        width: int = 30,
        verbose: int = 1,
        start: bool = True,
        file: TextIO | None = None,
        name: str = "step",
    ) -> None:
        if num is not None and num <= 0:
            raise ArgumentTypeError(f"num must be None or a positive integer, but got {num}")
        columns = shutil.get_terminal_size().columns or 80
        self._num, self._verbose, self.file, self.name = num, verbose, file, name
        self._width = min(width, int(columns * 0.6), columns - 50)
        self._drawn = 0  # characters on the line
        self.start()

    def start(self) -> None:
        self._start = time.time()

    def update(self, current_num: int, values: Iterable[tuple[str, object]] = ()) -> None:
        """Shows that `current_num` steps are done, with pairs of a name and a value or a list of values."""
        each = (time.time() - self._start) / current_num if current_num else 0
        count = f"{current_num:3d}" if self._num is None else f"{current_num:{len(str(self._num))}d}/{self._num}"
        head, speed = f"{self.name} {count}", f"{_duration(each)}/{self.name}"
        fields = [f"{name}: {_shown(value)}" for name, value in values]
        if self._verbose == 1:
            left = max((self._num or 0) - current_num, 0)
            eta = [f"ETA: {_clock(each * left)}"] if left else []
            line = " - ".join([head + self._bar(current_num), *fields, *eta, speed])
            self._write("\b" * self._drawn + "\r" + line.ljust(self._drawn) + ("" if left else "\n"))
            self._drawn = len(line)
        elif self._verbose:
            self._write(" - ".join([head, *fields, speed]) + "\n")

    def _bar(self, done: int) -> str:
        if self._num is None:
            return ""
        filled = int(self._width * (done / self._num))
        arrow = (">" if done < self._num else "=").rjust(filled, "=") if filled > 0 else ""
        return f" [{arrow.ljust(self._width, '.')}]"

    def _write(self, text: str) -> None:
        print(text, end="", file=self.file or sys.stdout, flush=True)


def _shown(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(_shown, value))
    number = value.item() if isinstance(value, (np.ndarray, np.generic)) and value.size == 1 else value
    if not isinstance(number, float):
        return str(value)
    return f"{number:.4f}" if abs(number) > 0.001 else f"{number:.4e}"


def _duration(seconds: float) -> str:
    if seconds >= 1 or seconds == 0:
        return f"{seconds:.0f}s"
    return f"{seconds * 1e3:.0f}ms" if seconds >= 0.001 else f"{seconds * 1e6:.0f}us"


def _clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    if seconds > 3600:
        return f"{minutes // 60}:{minutes % 60:02d}:{rest:02d}"
    return f"{minutes}:{rest:02d}" if seconds > 60 else f"{int(seconds)}s"
