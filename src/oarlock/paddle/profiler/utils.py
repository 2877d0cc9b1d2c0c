"""Marking a block of code in the profile."""

import contextlib
import copy
import os
import threading
import time
from collections.abc import Mapping

from oarlock.paddle.profiler._result import Event, ProfilerResult, TracerEventType

recordings: list[ProfilerResult] = []  # those under way


def in_profiler_mode() -> bool:
    return bool(recordings)


def event_here(name: str, kind: str, start: float, elapsed: float, own: float, details: Mapping[str, str]) -> Event:
    return Event(name, kind, start, elapsed, own, os.getpid(), threading.get_native_id(), details)


class RecordEvent(contextlib.ContextDecorator):
    """Times a block or a function, or the code from `begin` to `end`, if a profiler is recording."""

    def __init__(self, name: str, event_type: TracerEventType = TracerEventType.PythonUserDefined) -> None:
        self.name, self.event_type = name, event_type
        self._start: float | None = None

    def begin(self) -> None:
        self._start = time.perf_counter() if recordings else None

    def end(self) -> None:
        if self._start is not None:
            elapsed = time.perf_counter() - self._start
            for recording in recordings:
                recording.events.append(event_here(self.name, self.event_type.name, self._start, elapsed, elapsed, {}))
        self._start = None

    def __enter__(self) -> "RecordEvent":
        self.begin()
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def _recreate_cm(self) -> "RecordEvent":
        """Gives each call of a decorated function a start of its own, as recursion and threads need."""
        return copy.copy(self)
