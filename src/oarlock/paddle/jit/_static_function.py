"""`to_static`."""

import functools
import inspect
import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, overload

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.execution.strategies import BuildStrategy
from oarlock.frontend.to_static.programs import Call, ConcreteProgram, Feed, described, leaves, map_tensors, translate
from oarlock.frontend.to_static.translator import ProgramTranslator
from oarlock.ir.dispatch import current_builder
from oarlock.ir.program import Program
from oarlock.ir.types import Spec, as_dtype
from oarlock.ir.variable import Variable
from oarlock.paddle.static import InputSpec

_F = TypeVar("_F", bound=Callable[..., object])


class StaticFunction:
    """A function under `to_static`.

    A call gives the eager results, through captured graphs where it can. It also notes its inputs, so that the function
    can be translated to a program later.
    """

    def __init__(self, function: Callable[..., object], input_spec: Sequence[object] | None = None) -> None:
        functools.update_wrapper(self, function, updated=())
        self.dygraph_function, self._input_spec = function, checked_spec(input_spec)
        self._last_call: Call | None = None
        self._last_outputs: list[weakref.ref[Variable]] = []

    def __get__(self, instance: object, owner: type | None = None) -> "StaticFunction":
        if instance is None:
            return self
        bound = vars(instance).setdefault("_static_functions", {})
        if self.dygraph_function not in bound:
            bound[self.dygraph_function] = StaticFunction(self.dygraph_function.__get__(instance), self._input_spec)
        return bound[self.dygraph_function]

    def __call__(self, *args: object, **kwargs: object) -> Any:
        result = ProgramTranslator().get_output(self.dygraph_function, *args, **kwargs)
        if current_builder().is_eager:
            self._last_call = described(self.dygraph_function, args, kwargs)
            self._last_outputs = [weakref.ref(each) for each in leaves(result) if isinstance(each, Variable)]
        return result

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_last_call": None, "_last_outputs": []}

    def concrete_program_specify_input_spec(self, input_spec: Sequence[object] | None = None) -> ConcreteProgram:
        """Translates the function for `input_spec`, or else for the decorator's, or else for the last call's inputs."""
        return translate(self._call_for(input_spec), any_batch=False)

    def _call_for(self, input_spec: Sequence[object] | None) -> Call:
        specs = self._input_spec if input_spec is None else checked_spec(input_spec)
        if specs is not None:
            call = Call(self.dygraph_function, tuple(map_tensors(_as_feed, list(specs))), {})
        elif self._last_call is not None:
            call = self._last_call
        else:
            raise ArgumentError(f"the inputs of {self.dygraph_function.__name__} are not known", "Pass input_spec.")
        names = [*inspect.signature(call.function).parameters, *[None] * len(call.args)]
        args = [
            each._replace(name=each.name or name) if isinstance(each, Feed) else each
            for each, name in zip(call.args, names)
        ]
        return call._replace(args=args)

    @property
    def concrete_program(self) -> ConcreteProgram:
        return self.concrete_program_specify_input_spec()

    @property
    def main_program(self) -> Program:
        return self.concrete_program.main_program

    @property
    def inputs(self) -> list[Variable]:
        return self.concrete_program.inputs

    @property
    def outputs(self) -> list[Variable]:
        return self.concrete_program.outputs

    @property
    def code(self) -> str:
        return ProgramTranslator().get_code(self.dygraph_function)

    def rollback(self) -> Callable[..., object]:
        """Puts the plain method back on its layer, and returns it."""
        function = self.dygraph_function
        if inspect.ismethod(function):
            setattr(function.__self__, function.__name__, function)
        return function


def checked_spec(input_spec: Sequence[object] | None) -> Sequence[object] | None:
    if not isinstance(input_spec, list | tuple | None):
        raise ArgumentTypeError(f"input_spec must be a list, with an entry for each argument, but got {input_spec!r}")
    return input_spec


def _as_feed(spec: object) -> object:
    if isinstance(spec, InputSpec):
        return Feed(spec.name, Spec(tuple(spec.shape), as_dtype("float32" if spec.dtype is None else spec.dtype)), True)
    return Feed(None, spec.spec, True) if isinstance(spec, Variable) else spec


def to_static(
    function: Callable[..., object] | None = None,
    input_spec: Sequence[object] | None = None,
    build_strategy: BuildStrategy | None = None,
    property: bool = False,
) -> Any:
    """Makes a function, a method or a layer's `forward` convertible to a static program.

    Differs: a call always gives the eager results; the code is translated only when its program is read or saved.
    """
    if function is None:
        return functools.partial(to_static, input_spec=input_spec)
    if isinstance(function, Layer):
        vars(function)["forward"] = to_static(function.forward, input_spec)
        return function
    if not callable(function):
        raise ArgumentTypeError(f"to_static takes a function or a Layer, but got {type(function).__name__}")
    return StaticFunction(function.dygraph_function if isinstance(function, StaticFunction) else function, input_spec)


@overload
def not_to_static(func: _F) -> _F: ...
@overload
def not_to_static(func: None = None) -> Callable[[_F], _F]: ...
def not_to_static(func: object = None) -> object:
    """Returns the function unchanged.

    Differs: the function is translated all the same, which changes nothing unless it branches on a tensor.
    """
    return not_to_static if func is None else func
