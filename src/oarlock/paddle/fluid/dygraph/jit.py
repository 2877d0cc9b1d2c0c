"""The decorators that turn dygraph code into programs."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from oarlock import settings
from oarlock.frontend.to_static.static_function import to_static
from oarlock.frontend.to_static.traced_layer import TracedLayer
from oarlock.frontend.to_static.translator import ProgramTranslator

__all__ = ["TracedLayer", "declarative", "dygraph_to_static_func"]

_P = ParamSpec("_P")
_R = TypeVar("_R")


def declarative(func: Callable[_P, _R] | None = None, *args: Any, **options: Any) -> Callable[_P, _R]:
    """Marks a function so that `ProgramTranslator` can save it as a program. A call gives the eager result.

    As 2.x, or with that release's further arguments, it is `paddle.jit.to_static`.
    """
    current = settings.current()
    if func is None or args or options or (current.release_name and current.release.newer_jit):
        return to_static(options.pop("function", func), *args, **options)

    @functools.wraps(func)
    def declared(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        return ProgramTranslator().get_output(func, *args, **kwargs)

    return declared


def dygraph_to_static_func(func: Callable[_P, _R]) -> Callable[_P, _R]:
    """Decorates a function so that, outside dygraph mode, it appends its translation to the current program."""

    @functools.wraps(func)
    def translated(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        return ProgramTranslator().get_func(func)(*args, **kwargs)

    return translated
