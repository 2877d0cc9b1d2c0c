"""`oarlock.compile`."""

import functools
from collections.abc import Callable
from typing import Any

from oarlock.eager import watch
from oarlock.eager.capture.entry import MISSED, Entry, one_at_a_time, surroundings
from oarlock.eager.tracer import Tracer
from oarlock.errors import ArgumentTypeError, CaptureError, warn
from oarlock.ir.dispatch import current_builder
from oarlock.ir.program import Program
from oarlock.runtime.backends import find_backend, use_backend

MOST_CAPTURES = 8


def compile(target: Any = None, *, backend: str | None = None, fullgraph: bool = False) -> Any:
    """A function or Layer that gives the same results, by running graphs that it captures from the eager code.

    A compiled Layer shares all its state with the original. Code that no graph can repeat runs eagerly, or with
    `fullgraph` raises. For a Program, this only chooses its back end.
    """
    find_backend(backend)
    if target is None:
        return functools.partial(compile, backend=backend, fullgraph=fullgraph)
    if isinstance(target, Program):
        use_backend(target, backend)
        return target
    if not callable(target):
        raise ArgumentTypeError(f"compile takes a function, a Layer or a Program, but got {type(target).__name__}")
    if not (hasattr(target, "forward") and hasattr(target, "sublayers")):
        return _wrapper(target, Cache(target, backend, fullgraph))

    kind = target if isinstance(target, type) else type(target)
    call = _wrapper(kind.__call__, Cache(kind.__call__, backend, fullgraph))
    subclass = type(kind.__name__, (kind,), {"__call__": call, "__module__": kind.__module__})
    if target is kind:
        return subclass
    compiled: object = object.__new__(subclass)
    object.__setattr__(compiled, "__dict__", vars(target))
    return compiled


def _wrapper(function: Callable[..., object], cache: "Cache") -> Callable[..., object]:
    @functools.wraps(function, updated=())
    def compiled(*args: object, **kwargs: object) -> object:
        return cache.call(args, kwargs)

    compiled._cache = cache  # type: ignore[attr-defined]
    return compiled


class Cache:
    """The entries of one function, with the one that last served it first."""

    def __init__(self, function: Callable[..., object], backend: str | None, fullgraph: bool) -> None:
        self._function, self._backend, self._fullgraph = function, backend, fullgraph
        self.entries: list[Entry] = []
        self.captures = self.hits = 0
        self._was_building = False
        self._miss = ""  # why the latest entry with a graph did not serve

    def call(self, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        tracer, function = current_builder(), self._function
        if watch.recording or not isinstance(tracer, Tracer):
            return function(*args, **kwargs)
        around = surroundings(tracer)
        for entry in self.entries:
            if entry.surroundings != around or type(objects := entry.check(function, args, kwargs)) is int:
                continue
            try:
                result = entry.run(objects) if entry.region else None
            except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError):
                # Either a size is not what the code read, or the eager code will fail too and say why.
                continue
            if result is not MISSED:
                self.entries = [entry, *(each for each in self.entries if each is not entry)]
                self.hits += entry.region is not None
                return result if entry.region else function(*args, **kwargs)
        if self.captures >= MOST_CAPTURES:
            self._give_up(around, args, kwargs)
        elif one_at_a_time.acquire(blocking=False):
            try:
                return self._capture(tracer, args, kwargs)
            finally:
                one_at_a_time.release()
        return function(*args, **kwargs)

    def _capture(self, tracer: Tracer, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        entry = Entry(tracer, self._function, args, kwargs, find_backend(self._backend))
        result, entry.first_result = entry.first_result, None
        self.captures += 1
        # A layer may build itself at its first call, and be different from then on.
        builds = any(each.reason == watch.BUILDS for each in entry.breaks)
        if builds and not self._was_building:
            self._was_building = True
            return result
        self._was_building = builds
        if entry.breaks and self._fullgraph:
            self.captures -= 1
            first, *others = entry.breaks
            raise CaptureError(f"fullgraph is set, but the code {first.reason}", *map(str, others[:4]), site=first.site)
        self.entries = [entry, *self.entries]
        return result

    def _give_up(self, around: dict[str, object], args: tuple[object, ...], kwargs: dict[str, object]) -> None:
        entry = next((each for each in self.entries if each.region), None)
        if entry is None or (self._miss and not self._fullgraph):
            return
        differing = [name for name, value in around.items() if entry.surroundings[name] != value]
        found = entry.check(self._function, args, kwargs)
        self._miss = (
            differing[0] if differing else entry.guards[found].path if type(found) is int else "a size that it reads"
        )
        message = f"the function has been captured {MOST_CAPTURES} times, and now {self._miss} differs"
        if self._fullgraph:
            raise CaptureError(message)
        warn(f"{message}; calls that match no graph run eagerly")
