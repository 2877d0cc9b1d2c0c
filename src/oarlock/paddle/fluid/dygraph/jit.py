"""The decorators that turn dygraph code into programs."""

import functools
from collections.abc import Callable
from typing import Any

from oarlock.frontend.to_static.traced_layer import TracedLayer
from oarlock.frontend.to_static.translator import ProgramTranslator

__all__ = ["TracedLayer", "declarative", "dygraph_to_static_func"]


def declarative(func: Callable[..., Any]) -> Callable[..., Any]:
    """Gives what the function gives eagerly, and lets `ProgramTranslator` save it."""

    @functools.wraps(func)
    def declared(*args: Any, **kwargs: Any) -> Any:
        return ProgramTranslator().get_output(func, *args, **kwargs)

    return declared


def dygraph_to_static_func(func: Callable[..., Any]) -> Callable[..., Any]:
    """Outside dygraph mode, the function appends its translation to the current program."""

    @functools.wraps(func)
    def translated(*args: Any, **kwargs: Any) -> Any:
        return ProgramTranslator().get_func(func)(*args, **kwargs)

    return translated
