"""The hooks through which eager code reports to graph capture. Outside a capture, each costs one test."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Protocol, TypeVar

from oarlock.ir.aliases import Attrs
from oarlock.ir.dispatch import intercept

if TYPE_CHECKING:
    from oarlock.eager.call_plan import CallPlan
    from oarlock.eager.operands import Inputs, Operand
    from oarlock.eager.tensor import VarBase

S = TypeVar("S", list[int], tuple[int, ...])


class Watcher(Protocol):
    def interrupt(self, reason: str) -> None: ...

    def operator(self, plan: "CallPlan", inputs: "Inputs", attrs: Attrs, results: Sequence["Operand"]) -> None: ...

    def overwrite(self, target: "VarBase", result: "VarBase") -> None: ...

    def constant(self, tensor: "VarBase") -> None: ...

    def detached(self, tensor: "VarBase", result: "VarBase") -> None: ...

    def viewed(self, base: "VarBase", view: "VarBase") -> None: ...

    def shape_of(self, tensor: "VarBase", sizes: S) -> S: ...


recording: Watcher | None = None

BUILDS = "builds a layer or a parameter"  # which usually only a first call does


def interrupt(reason: str) -> None:
    """Says that the code is doing something that a graph cannot repeat, such as "reads a tensor's value"."""
    if recording:
        recording.interrupt(reason)


@contextlib.contextmanager
def watched_by(watcher: Watcher | None) -> Iterator[None]:
    global recording
    previous, recording = recording, watcher
    intercept("capture", watcher is not None)
    try:
        yield
    finally:
        recording = previous
        intercept("capture", previous is not None)


def paused() -> contextlib.AbstractContextManager[None]:
    """What runs inside is no part of the call being watched."""
    return watched_by(None)
