"""Makes Python's signal handlers wait, so that none sees, or leaves, half a step, half a load or half a save."""

# `signal` wraps this module in conversions that take longer than a small operator does.
import _signal  # type: ignore[import-not-found]
import contextlib
import functools
import threading
from collections.abc import Callable
from types import FrameType
from typing import ParamSpec, TypeVar

_P = ParamSpec("_P")
_R = TypeVar("_R")
Handlers = dict[int, Callable[[int, FrameType | None], object]]

_SIGNALS = sorted(_signal.valid_signals())
_last_seen: tuple[list[object], Handlers] = [], {}
_outermost: "Hold | None" = None  # holds every handler, so the holds inside it have nothing to do


def python_handlers() -> Handlers:
    """By signal number. They seldom change, and comparing them costs less than picking them out again."""
    global _last_seen
    actions, seen = list(map(_signal.getsignal, _SIGNALS)), _last_seen
    if actions != seen[0]:
        seen = _last_seen = actions, {number: each for number, each in zip(_SIGNALS, actions) if callable(each)}
    return seen[1]


class Hold:
    """Inside the block, a handler runs at once until `begin` is called, and from then on when the block ends."""

    _handlers: Handlers
    _thread: int | None = None

    def __enter__(self) -> "Hold":
        return self

    def begin(self, ctrl_c: bool = True) -> None:
        """Without `ctrl_c`, Python's own handler of it still raises KeyboardInterrupt at once."""
        global _outermost
        thread, outer = threading.get_ident(), _outermost or self
        # Handlers run only in the main thread.
        if outer._thread != thread and thread == threading.main_thread().ident:
            handlers = python_handlers()
            if not ctrl_c:
                handlers = {number: each for number, each in handlers.items() if each != _signal.default_int_handler}
            self._arrived: dict[int, FrameType | None] = {}
            self._handlers, self._thread = handlers, thread
            for number in handlers:
                _signal.signal(number, self._note)
            _outermost = self if ctrl_c else None

    def _note(self, number: int, frame: FrameType | None) -> None:
        if self._thread == threading.get_ident():
            self._arrived[number] = frame
        else:  # another thread has forked this process, or another handler raised before this one was put back
            self._handlers[number](number, frame)

    def __exit__(self, *_: object) -> None:
        global _outermost
        if self._thread is None:
            return
        try:
            _outermost = None
            for number, handler in self._handlers.items():
                _signal.signal(number, handler)
        finally:
            self._thread = None
            if self._arrived:
                with contextlib.ExitStack() as calls:  # each runs, even if an earlier one raises
                    for number, frame in reversed(self._arrived.items()):
                        calls.callback(self._handlers[number], number, frame)


def uninterrupted(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Signal handlers wait until the function has returned."""

    @functools.wraps(function)
    def held(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        with Hold() as hold:
            hold.begin()
            return function(*args, **kwargs)

    return held
