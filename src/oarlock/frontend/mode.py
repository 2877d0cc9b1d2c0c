"""Whether layers run at once (dygraph mode) or build a program, and turning gradient recording off."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from oarlock.errors import DygraphModeError
from oarlock.ir.defaults import STATIC
from oarlock.ir.dispatch import Builder, current_builder, using_builder

__all__ = ["in_dygraph_mode"]

_P = ParamSpec("_P")
_R = TypeVar("_R")


def current_tracer(user: str) -> Any:
    if not (builder := current_builder()).is_eager:
        raise DygraphModeError(f"{user} works only in dygraph mode", "Put it inside `with fluid.dygraph.guard():`.")
    return builder


def require_static(user: str) -> None:
    if current_builder().is_eager:
        raise DygraphModeError(f"{user} works only in static mode", "Call paddle.enable_static() before it.")


def _checked(check: Callable[[str], object], func: Callable[_P, _R]) -> Callable[_P, _R]:
    @functools.wraps(func)
    def checked(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        check(func.__name__)
        return func(*args, **kwargs)

    return checked


def dygraph_only(func: Callable[_P, _R]) -> Callable[_P, _R]:
    """Decorates a function so that it raises in static mode."""
    return _checked(current_tracer, func)


def static_only(func: Callable[_P, _R]) -> Callable[_P, _R]:
    """Decorates a function so that it raises in dygraph mode."""
    return _checked(require_static, func)


class Untraced:
    """Turns gradient recording off inside the block. Outside dygraph mode it changes nothing."""

    def __enter__(self) -> None:
        self._builder = builder = current_builder()
        self._was_training = builder.is_eager and builder.training
        if self._was_training:
            builder.training = False

    def __exit__(self, *_: object) -> None:
        if self._was_training:
            self._builder.training = True


def in_dygraph_mode() -> bool:
    return current_builder().is_eager


def dygraph_tracer() -> Any:
    return current_builder() if in_dygraph_mode() else None


def dygraph_guard(tracer: Builder | None) -> contextlib.AbstractContextManager[None]:
    """Runs the block in dygraph mode with this tracer, or for None in static mode."""
    return using_builder(tracer or STATIC)
