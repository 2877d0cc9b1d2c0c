"""Makes Ctrl-C wait while the scope is being changed, so that it never leaves half a step or half a load."""

# `signal` wraps this module in conversions that take longer than a small operator does.
import _signal  # type: ignore[import-not-found]
import threading
from typing import Any


class Hold:
    """Inside the block, Ctrl-C acts at once until `begin` is called, and from then on when the block ends."""

    _handler: Any = None
    _pressed: tuple[Any, ...] = ()

    def __enter__(self) -> "Hold":
        return self

    def begin(self) -> None:
        # Only the main thread is ever interrupted.
        if self._handler is None and threading.get_ident() == threading.main_thread().ident:
            handler = _signal.getsignal(_signal.SIGINT)
            if callable(handler):
                self._handler = handler
                _signal.signal(_signal.SIGINT, self._note)

    def _note(self, *press: Any) -> None:
        self._pressed = press

    def __exit__(self, *_: object) -> None:
        if self._handler is not None:
            _signal.signal(_signal.SIGINT, self._handler)
            if self._pressed:
                self._handler(*self._pressed)
