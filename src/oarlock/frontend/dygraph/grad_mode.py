"""Turning the recording of gradients on and off."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Generator, Iterator
from typing import Any, ParamSpec, TypeVar, overload

from oarlock.frontend.mode import dygraph_tracer, in_dygraph_mode
from oarlock.ir.defaults import default_main_program

_P = ParamSpec("_P")
_R = TypeVar("_R")


@contextlib.contextmanager
def _switch_tracer_mode_guard_(is_train: bool = True) -> Iterator[None]:
    if (own := dygraph_tracer()) is None:
        yield
        return
    previous, own.training = own.training, is_train
    try:
        yield
    finally:
        own.training = previous


@contextlib.contextmanager
def _stopping_new_variables() -> Iterator[None]:
    block = default_main_program().current_block()
    before = set(block.vars)
    yield
    for name, variable in block.vars.items():
        if name not in before and not variable.persistable:
            variable.stop_gradient = True


class _GradMode:
    """A reentrant context manager that turns gradients on or off, and can also decorate a function."""

    def __init__(self, mode: bool) -> None:
        self.mode = mode
        self._entered: list[contextlib.AbstractContextManager[None]] = []

    def __enter__(self) -> None:
        stops_variables = not (self.mode or in_dygraph_mode())
        self._entered.append(_stopping_new_variables() if stops_variables else _switch_tracer_mode_guard_(self.mode))
        self._entered[-1].__enter__()

    def __exit__(self, *_: object) -> None:
        self._entered.pop().__exit__(None, None, None)

    def __call__(self, func: Callable[_P, Any]) -> Callable[_P, Any]:
        @functools.wraps(func)
        def function(*args: _P.args, **kwargs: _P.kwargs) -> object:
            with _GradMode(self.mode):
                return func(*args, **kwargs)

        @functools.wraps(func)
        def generator(*args: _P.args, **kwargs: _P.kwargs) -> Generator[object, object, object]:
            """Applies the mode only while the generator runs, not in the caller's code between two items."""
            inner = func(*args, **kwargs)
            resume, given = inner.send, None
            while True:
                try:
                    with _GradMode(self.mode):
                        item = resume(given)
                except StopIteration as end:
                    return end.value
                try:
                    resume, given = inner.send, (yield item)
                except BaseException as error:
                    resume, given = inner.throw, error

        return generator if inspect.isgeneratorfunction(func) else function


@overload
def no_grad(func: None = None) -> _GradMode: ...
@overload
def no_grad(func: Callable[_P, _R]) -> Callable[_P, _R]: ...
def no_grad(func: Callable[_P, _R] | None = None) -> _GradMode | Callable[_P, _R]:
    """A decorator or a context that records no gradients. In 1.x `layers.dropout` is then as in testing.

    Differs: in a program it stops the gradients of what is computed inside, where Paddle ignores it.
    """
    return _GradMode(False) if func is None else _GradMode(False)(func)


@overload
def enable_grad(func: None = None) -> _GradMode: ...
@overload
def enable_grad(func: Callable[_P, _R]) -> Callable[_P, _R]: ...
def enable_grad(func: Callable[_P, _R] | None = None) -> _GradMode | Callable[_P, _R]:
    """A decorator or a context that records gradients, even inside `no_grad`."""
    return _GradMode(True) if func is None else _GradMode(True)(func)


def is_grad_enabled() -> bool:
    return in_dygraph_mode() and dygraph_tracer().training


class set_grad_enabled(_GradMode):
    """Turns gradient recording on or off at once. In a `with`, or as a decorator, the change lasts only that long."""

    def __init__(self, mode: bool) -> None:
        super().__init__(bool(mode))
        self._tracer, self._previous = dygraph_tracer(), is_grad_enabled()
        self._set(self.mode)

    def _set(self, mode: bool) -> None:
        if self._tracer is not None:
            self._tracer.training = mode

    def __enter__(self) -> None:
        self._set(self.mode)

    def __exit__(self, *_: object) -> None:
        self._set(self._previous)

    def __call__(self, func: Callable[_P, Any]) -> Callable[_P, Any]:
        self._set(self._previous)
        return super().__call__(func)
