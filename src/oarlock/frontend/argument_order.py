"""Accepts the argument order of an earlier release, where the types of the arguments give it away."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., object])


def older_order(first: str, *rest: str, unless: Callable[[dict[str, Any]], bool]) -> Callable[[F], F]:
    """Makes a function also accept the positional arguments in an earlier release's order.

    From the parameter `first` on, they are read as the parameters named in `rest`, unless `unless` returns true. It is
    called with the positional arguments under the names that the function's own signature gives them.
    """

    def decorate(function: F) -> F:
        names = list(inspect.signature(function).parameters)
        start = names.index(first)

        @functools.wraps(function)
        def either(*args: object, **kwargs: object) -> object:
            if not start < len(args) <= start + len(rest) or unless(dict(zip(names, args))):
                return function(*args, **kwargs)
            return function(*args[:start], **dict(zip(rest, args[start:])), **kwargs)

        return cast(F, either)

    return decorate
