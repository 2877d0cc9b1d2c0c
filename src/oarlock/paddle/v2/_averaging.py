"""When a model average's window closes."""

import math

from oarlock.paddle.v2.optimizer import ModelAverage

_SHORTEST_AT_FIRST = 10000


class Windows:
    """The average covers the current window and the one before it."""

    def __init__(self, options: ModelAverage) -> None:
        self._share, self._is_bounded = options.average_window, options.max_average_window is not None
        self._longest = math.inf if options.max_average_window is None else options.max_average_window
        self._shortest = min(_SHORTEST_AT_FIRST, self._longest)
        self._steps = self._steps_before_pass = self._current = self._previous = 0

    @property
    def count(self) -> int:
        return self._current + self._previous

    def closes_after_step(self) -> bool:
        self._steps, self._current = self._steps + 1, self._current + 1
        if self._current < max(self._shortest, min(self._longest, int(self._steps * self._share))):
            return False
        self._current, self._previous = 0, self._current
        return True

    def end_pass(self) -> None:
        if not self._is_bounded:
            self._longest, self._steps_before_pass = self._steps - self._steps_before_pass, self._steps
        self._shortest = min(self._shortest, self._steps)
