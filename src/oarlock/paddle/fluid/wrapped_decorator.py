"""Decorators that keep a function's signature."""

import functools
from collections.abc import Callable
from contextlib import contextmanager as signature_safe_contextmanager

__all__ = ["signature_safe_contextmanager", "wrap_decorator"]

Function = Callable[..., object]


def wrap_decorator(decorator_func: Callable[[Function], Function]) -> Callable[[Function], Function]:
    """Makes a decorator keep its function's signature. As in Paddle, it is applied again at each call."""

    def decorate(function: Function) -> Function:
        return functools.wraps(function)(lambda *args, **kwargs: decorator_func(function)(*args, **kwargs))

    return decorate
