"""Accepts the argument order of an earlier release, where the types of the arguments give it away."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def older_order(first: str, *rest: str, unless: Callable[[dict[str, Any]], bool]) -> Callable[[F], F]:
    """From the parameter `first` on, positional arguments are those named in `rest`, unless they fit today's order.

    `unless` gets the positional arguments by today's names.
    """

    def decorate(function: F) -> F:
        names = list(inspect.signature(function).parameters)
        start = names.index(first)

        @functools.wraps(function)
        def either(*args: Any, **kwargs: Any) -> Any:
            if not start < len(args) <= start + len(rest) or unless(dict(zip(names, args))):
                return function(*args, **kwargs)
            return function(*args[:start], **dict(zip(rest, args[start:])), **kwargs)

        return cast(F, either)

    return decorate
