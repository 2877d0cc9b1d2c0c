"""Converts the callees of translated code: user functions are rewritten, and some builtins are replaced."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, TypeVar, overload

import numpy as np

from oarlock.eager.tensor import VarBase
from oarlock.frontend.dygraph import base
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.frontend.to_static import numeric, runtime, sequences
from oarlock.frontend.to_static.builder import active, constant, current, is_symbolic, translation_error
from oarlock.frontend.to_static.lists import TensorList, TrackedList
from oarlock.frontend.to_static.logs import log_call
from oarlock.frontend.to_static.scalars import SymbolicArray, SymbolicNumber, number_of, plain, truth
from oarlock.frontend.to_static.source import cells_of, converted, is_user_module, rebuilt
from oarlock.frontend.to_static.state import Cell
from oarlock.ir.block import Block
from oarlock.ir.types import FLOATING, VarType
from oarlock.ir.variable import Variable

__all__ = ["convert_call"]

NO_SOURCE = "is missing, or has changed since it was imported"
_TAKE_ARRAYS = ("array_length", "array_read", "concat", "stack", "tensor_array_to_tensor")
_LEFT_OUT = "_not_to_static"

_F = TypeVar("_F", bound=Callable[..., object])
_ignored_modules: set[str] = set()


def convert_call(func: Callable[..., Any]) -> Callable[..., Any]:
    """Returns the version of `func` that translated code should call. Outside a translation, that is `func` itself."""
    if current() is None:
        return func
    if (own := _REPLACEMENTS.get(id(func))) is not None:
        return own
    if isinstance(func, functools.partial):
        return functools.partial(convert_call(func.func), *func.args, **func.keywords)
    if isinstance(func, Layer):
        return functools.partial(_call_layer, func)
    if isinstance(func, MethodType):
        if func.__func__ in (LayerHelper.append_op, Block.append_op):
            return lambda *args, **kwargs: func(*active().lift(args), **active().lift(kwargs))
        return functools.partial(convert_call(func.__func__), func.__self__)
    if isinstance(func, FunctionType):
        return _function(func)
    if type(func) is type and inspect.isfunction(func.__init__) and func.__new__ is object.__new__:  # type: ignore[misc]
        return functools.partial(_constructed, func)
    if func is map:
        return lambda function, *iterables: map(convert_call(function), *iterables)
    method = type(func).__call__
    return MethodType(_function(method), func) if isinstance(method, FunctionType) else func


@overload
def not_to_static(func: _F) -> _F: ...
@overload
def not_to_static(func: None = None) -> Callable[[_F], _F]: ...
def not_to_static(func: object = None) -> object:
    """Makes translated code call the function as it is written, so that it sees -1 for an unknown size."""
    if func is None:
        return not_to_static
    setattr(getattr(func, "__func__", func), _LEFT_OUT, True)
    return func


def ignore_module(modules: Iterable[ModuleType]) -> None:
    """Applies `not_to_static` to every function of these modules."""
    _ignored_modules.update(each.__name__ for each in modules)


def _is_left_out(function: FunctionType) -> bool:
    return hasattr(function, _LEFT_OUT) or function.__module__ in _ignored_modules


def _function(function: FunctionType) -> Callable[..., object]:
    if is_user_module(function.__globals__):
        if _is_left_out(function):
            log_call(function, "runs as it is written")
            return function
        log_call(function, "is translated")
        return converted(function, _RUNTIME) or functools.partial(_call_without_source, function)
    # A library's decorator, such as `no_grad`, keeps the user's function in its closure.
    if isinstance(inner := getattr(function, "__wrapped__", None), FunctionType):
        names = [name for name, cell in cells_of(function).items() if Cell(cell, name).read()[None] is inner]
        function = rebuilt(function, function.__code__, {name: CellType(_function(inner)) for name in names})
    if str(function.__globals__.get("__name__")).startswith(("oarlock.frontend.layers", "oarlock.paddle")):
        return functools.partial(_call_layer_function, function)
    return function


def _constructed(kind: Any, /, *args: object, **kwargs: object) -> object:
    made = object.__new__(kind)
    is_generated = kind.__init__.__code__.co_filename == "<string>"  # as a dataclass's is
    (kind.__init__ if is_generated else _function(kind.__init__))(made, *args, **kwargs)
    return made


def _call_without_source(function: FunctionType, /, *args: object, **kwargs: object) -> object:
    """Calls a function that cannot be rewritten. Unknown sizes are refused, because it would read them as -1."""
    if any(isinstance(each, Variable) and -1 in each.spec.shape for each in (*args, *kwargs.values())):
        raise translation_error(f"the source of {function.__name__} {NO_SOURCE}")
    active().reads_sizes = True
    return function(*args, **kwargs)


def _call_layer_function(function: FunctionType, /, *args: object, **kwargs: object) -> object:
    def argument(value: object) -> object:
        if isinstance(value, FunctionType):
            return _function(value)
        return value.packed() if isinstance(value, TensorList) and function.__name__ in _TAKE_ARRAYS else value

    result = function(*map(argument, args), **{name: argument(value) for name, value in kwargs.items()})
    return TrackedList(result) if type(result) is list else result


@contextlib.contextmanager
def _forwards_converted(root: Layer) -> Iterator[None]:
    """Temporarily converts the `forward` and hooks of all sublayers, for library code that calls them directly."""
    members = [each for each in dict.fromkeys([root, *root.sublayers()]) if "forward" not in vars(each)]
    hooks = [(own, dict(own)) for each in members for own in (each._forward_pre_hooks, each._forward_post_hooks)]
    for layer in members:
        vars(layer)["forward"] = convert_call(layer.forward)
    for own, given in hooks:
        own.update({handle: convert_call(hook) for handle, hook in given.items()})
    try:
        yield
    finally:
        for layer in members:
            vars(layer).pop("forward", None)
        for own, given in hooks:
            own.update({handle: given[handle] for handle in own.keys() & given.keys()})


def _call_layer(layer: Layer, /, *args: object, **kwargs: object) -> object:
    if active().depth and not layer._built and is_user_module(type(layer)._build_once.__globals__):
        raise translation_error(
            f"a tensor decides when {type(layer).__name__} is built", "Call it once in dygraph mode first."
        )
    with _forwards_converted(layer):
        return _function(type(layer).__call__)(layer, *args, **kwargs)  # type: ignore[arg-type]


def _to_variable(value: object, *_: object, **__: object) -> Variable:
    if isinstance(value, Variable):
        return plain(value) if isinstance(value, SymbolicNumber) else value
    return constant(np.array(value))


def _conversion(kind: type, dtype: VarType) -> Callable[..., object]:
    return lambda *args, **kwargs: number_of(args[0], dtype) if args and is_symbolic(args[0]) else kind(*args, **kwargs)


def _type(*args: Any) -> type:
    """The type that the value has when the code runs eagerly."""
    if len(args) != 1:
        return type(*args)
    value = args[0]
    if type(value) is SymbolicNumber:
        return bool if value.dtype == VarType.BOOL else float if value.dtype in FLOATING else int
    return {TrackedList: list, TensorList: list, SymbolicArray: np.ndarray, Variable: VarBase}.get(
        type(value), type(value)
    )


def _isinstance(value: object, kinds: type | tuple[type, ...]) -> bool:
    return issubclass(_type(value), kinds) if isinstance(value, Variable) else isinstance(value, kinds)


def _attribute_test(builtin: Callable[..., object]) -> Callable[..., object]:
    def function(owner: object, name: str, *default: object) -> object:
        places = id(owner), id(getattr(owner, "__dict__", None))
        if (builtin is hasattr or default) and any((place, name) in active().optional for place in places):
            raise translation_error(f"a tensor decides whether the attribute '{name}' exists")
        return builtin(owner, name, *default)

    return function


def _next(*args: Any) -> object:
    if active().depth:
        raise translation_error("a tensor decides how far this iterator goes")
    return next(*args)


_REPLACED: dict[numeric.Function, numeric.Function] = {
    **numeric.REPLACED,
    base.to_variable: _to_variable,
    bool: lambda value=False: truth(value),
    enumerate: sequences.enumerate_,
    float: _conversion(float, VarType.FP64),
    getattr: _attribute_test(getattr),
    hasattr: _attribute_test(hasattr),
    int: _conversion(int, VarType.INT64),
    isinstance: _isinstance,
    len: sequences.length,
    list: TrackedList,
    next: _next,
    range: sequences.range_,
    reversed: sequences.reversed_,
    type: _type,
    zip: sequences.zip_,
}
_REPLACEMENTS = {id(old): new for old, new in _REPLACED.items()}  # what is called may not be hashable
_RUNTIME = SimpleNamespace(call=convert_call, **{name: getattr(runtime, name) for name in runtime.__all__})
