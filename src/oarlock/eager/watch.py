"""Where eager code tells graph capture what it is doing. Outside a capture, each report costs one test."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, Protocol, TypeVar

S = TypeVar("S", list[int], tuple[int, ...])


class Watcher(Protocol):
    def interrupt(self, reason: str) -> None: ...

    def operator(
        self, recipe: Any, given: list[Any], inputs: Mapping[str, Any], attrs: Mapping[str, Any], results: list[Any]
    ) -> None: ...

    def overwrite(self, target: Any, result: Any) -> None: ...

    def constant(self, tensor: Any) -> None: ...

    def detached(self, tensor: Any, twin: Any) -> None: ...

    def viewed(self, base: Any, view: Any) -> None: ...

    def shape_of(self, tensor: Any, sizes: S) -> S: ...


recording: Watcher | None = None

BUILDS = "builds a layer or a parameter"  # which usually only a first call does


def interrupt(reason: str) -> None:
    """Says that the code is doing something that a graph cannot repeat, such as "reads a tensor's value"."""
    if recording:
        recording.interrupt(reason)


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """What runs inside is no part of the call being watched."""
    global recording
    previous, recording = recording, None
    try:
        yield
    finally:
        recording = previous
