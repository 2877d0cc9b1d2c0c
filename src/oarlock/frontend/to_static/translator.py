"""`ProgramTranslator`: runs dygraph functions, and gives or saves their programs."""

import ast
import functools
import inspect
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.eager.capture.compiled import compile
from oarlock.errors import ArgumentError, ArgumentTypeError, DygraphModeError
from oarlock.frontend.dygraph.base import to_variable
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.execution.executor import Executor
from oarlock.frontend.places import CPUPlace
from oarlock.frontend.saving.inference_model import save_inference_model
from oarlock.frontend.to_static.builder import current, translating, translation_error
from oarlock.frontend.to_static.calls import NO_SOURCE, convert_call
from oarlock.frontend.to_static.programs import (
    Call,
    ConcreteProgram,
    described,
    program_of,
    require_savable,
    results_of,
)
from oarlock.frontend.to_static.source import rewritten_tree
from oarlock.ir.aliases import PathLike
from oarlock.ir.defaults import STATIC
from oarlock.ir.dispatch import current_builder, using_builder
from oarlock.ir.variable import Variable
from oarlock.runtime.scope import Scope, scope_guard

__all__ = ["ProgramTranslator", "convert_function_with_cache"]


def convert_function_with_cache(dygraph_func: Callable[..., object]) -> Callable[..., Any]:
    """Wraps a dygraph function so that it appends to the current program. In dygraph mode it runs unchanged."""

    @functools.wraps(dygraph_func, updated=())
    def static(*args: object, **kwargs: object) -> object:
        if current() is not None or current_builder().is_eager:
            return convert_call(dygraph_func)(*args, **kwargs)
        with translating() as translation:
            return results_of(translation, dygraph_func, args, kwargs)

    return static


class ProgramCache:
    """Remembers the call that `save_inference_model` saves: the newest function, with its latest arguments.

    Calling an older function again does not make it the newest.
    """

    def __init__(self) -> None:
        self._seen: weakref.WeakKeyDictionary[object, set[tuple[int, int]]] = weakref.WeakKeyDictionary()
        self._key: tuple[int, int] | None = None
        self.call: Call | None = None

    def note(self, function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]) -> None:
        plain = getattr(function, "__func__", function)
        owner = plain if (layer := _layer_of(function, args)) is None else layer
        seen, key = self._seen.setdefault(owner, set()), (id(owner), id(plain))
        if key not in seen or key == self._key:
            seen.add(key)
            self._key, self.call = key, described(function, args, kwargs)

    def last(self) -> ConcreteProgram:
        if self.call is None:
            raise ArgumentError("there is no program yet: call a declarative function first")
        return program_of(self.call)


class ProgramTranslator:
    """Converts dygraph functions to programs. It is a singleton: each call of the class gives the same object."""

    _instance: "ProgramTranslator | None" = None
    enable_declarative: bool
    _cache: ProgramCache
    _is_running = False

    def __new__(cls) -> "ProgramTranslator":
        if cls._instance is None:
            cls._instance = super().__new__(cls)
            cls.reset()
        return cls._instance

    @classmethod
    def get_instance(cls) -> "ProgramTranslator":
        return cls()

    @classmethod
    def reset(cls) -> None:
        cls().enable_declarative, cls()._cache = True, ProgramCache()

    def enable(self, enable_declarative: bool = True, *, enable_to_static: bool | None = None) -> None:
        """Turns translation on or off. When it is off, methods run or return the function unchanged."""
        self.enable_declarative = enable_declarative if enable_to_static is None else enable_to_static

    @property
    def enable_to_static(self) -> bool:
        """2.x's name for `enable_declarative`."""
        return self.enable_declarative

    def get_output(self, dygraph_func: Callable[..., object], /, *args: object, **kwargs: object) -> Any:
        """Calls the function eagerly, through `oarlock.compile`, with array arguments converted to tensors."""
        _require_function(dygraph_func)
        if not self.enable_declarative:
            return dygraph_func(*args, **kwargs)
        if not current_builder().is_eager:
            if current() is None and any(isinstance(each, np.ndarray) for each in (*args, *kwargs.values())):
                raise DygraphModeError("a declarative function takes arrays only inside `with fluid.dygraph.guard():`")
            return convert_function_with_cache(dygraph_func)(*args, **kwargs)
        tensors, named = map(_as_tensor, args), {name: _as_tensor(value) for name, value in kwargs.items()}
        if self._is_running:
            return dygraph_func(*tensors, **named)
        self._cache.note(dygraph_func, args, kwargs)
        self._is_running = True
        try:
            return _compiled(dygraph_func, _layer_of(dygraph_func, args))(*tensors, **named)
        finally:
            self._is_running = False

    def get_func(self, dygraph_func: Callable[..., object]) -> Callable[..., Any]:
        _require_function(dygraph_func)
        return convert_function_with_cache(dygraph_func) if self.enable_declarative else dygraph_func

    def get_program(self, dygraph_func: Callable[..., object], /, *args: object, **kwargs: object) -> Any:
        """The main program, the startup one, the inputs and the outputs. The startup program sets the weights."""
        _require_function(dygraph_func)
        if not self.enable_declarative:
            return dygraph_func(*args, **kwargs)
        self._cache.note(dygraph_func, args, kwargs)
        return program_of(described(dygraph_func, args, kwargs))[:4]

    def get_code(self, dygraph_func: Callable[..., object]) -> str:
        _require_function(dygraph_func)
        function = inspect.unwrap(getattr(dygraph_func, "__func__", dygraph_func))
        if not inspect.isfunction(function) or (found := rewritten_tree(function)) is None:
            raise translation_error(f"the source of {getattr(function, '__name__', function)} {NO_SOURCE}")
        return ast.unparse(found[0]) + "\n"

    def save_inference_model(
        self, dirname: PathLike, feed: Sequence[int] | None = None, fetch: Sequence[int] | None = None
    ) -> None:
        """Saves the last function to be translated. `feed` and `fetch` pick among its tensors, by position."""
        main, startup, inputs, outputs, _ = require_savable(self._cache.last())
        names = [each.name for each in _picked("feed", inputs, feed)]
        with using_builder(STATIC), scope_guard(Scope()):
            executor = Executor(CPUPlace())
            executor.run(startup)
            save_inference_model(dirname, names, _picked("fetch", outputs, fetch), executor, main)

    def get_program_cache(self) -> ProgramCache:
        return self._cache


def enable_to_static(enable_to_static_bool: bool) -> None:
    """Turns every `to_static` function on or off. When off, each is the plain function."""
    ProgramTranslator().enable(enable_to_static_bool)


def _layer_of(function: Callable[..., object], args: Sequence[object]) -> Layer | None:
    return next((each for each in (getattr(function, "__self__", None), *args[:1]) if isinstance(each, Layer)), None)


@functools.lru_cache(maxsize=64)
def _compiled(function: Callable[..., object], layer: Layer | None) -> Callable[..., object]:
    """Compiles the function once for each layer, so that instances of a class do not share a limit on captures."""
    return compile(function)


def _require_function(given: object) -> None:
    if not callable(given):
        raise ArgumentTypeError(f"ProgramTranslator takes a function, but got {type(given).__name__}")


def _as_tensor(value: object) -> object:
    return to_variable(value) if isinstance(value, np.ndarray) else value


def _picked(argument: str, variables: list[Variable], positions: Sequence[int] | None) -> list[Variable]:
    if not all(isinstance(each, int) and -len(variables) <= each < len(variables) for each in positions or ()):
        raise ArgumentError(f"{argument} takes positions among {len(variables)} tensors, but got {positions!r}")
    return [variables[each] for each in positions] if positions else variables
