"""Generated names, for a program's own layer functions."""

import functools
import itertools
from collections.abc import Callable
from typing import TypeVar

__all__ = ["wrap_name_default"]

_Result = TypeVar("_Result")


def wrap_name_default(
    name_prefix: str | None = None, name_param: str = "name"
) -> Callable[[Callable[..., _Result]], Callable[..., _Result]]:
    """Makes a decorator that passes `__prefix_N__` as the name when a call gives none. Each has its own counter."""
    counter = itertools.count()

    def decorate(function: Callable[..., _Result]) -> Callable[..., _Result]:
        @functools.wraps(function)
        def named(*args: object, **kwargs: object) -> _Result:
            if kwargs.get(name_param) is None:
                kwargs[name_param] = f"__{function.__name__ if name_prefix is None else name_prefix}_{next(counter)}__"
            return function(*args, **kwargs)

        return named

    return decorate
