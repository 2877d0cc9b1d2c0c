"""`to_static`, and the function that it makes."""

import functools
import inspect
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.execution.strategies import BuildStrategy
from oarlock.frontend.input_spec import InputSpec
from oarlock.frontend.to_static.programs import Call, ConcreteProgram, Feed, described, leaves, map_tensors, translate
from oarlock.frontend.to_static.translator import ProgramTranslator, convert_function_with_cache
from oarlock.ir.dispatch import current_builder
from oarlock.ir.program import Program
from oarlock.ir.types import Spec, as_dtype
from oarlock.ir.variable import Variable


class StaticFunction:
    """A function under `to_static`.

    A call gives the eager results, through captured graphs where it can. It also notes its inputs, so that the function
    can be translated to a program later.
    """

    def __init__(
        self, function: Callable[..., object], input_spec: Sequence[object] | None = None, is_property: bool = False
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.dygraph_function, self._input_spec, self.is_property = function, _checked(input_spec), is_property
        self._last_call: Call | None = None
        self._last_outputs: list[weakref.ref[Variable]] = []
        self._translations = 0
        self._translated: tuple[str, ConcreteProgram] | None = None  # the latest program, with its signature

    def __get__(self, instance: object, owner: type | None = None) -> "StaticFunction":
        if instance is None:
            return self
        bound = vars(instance).setdefault("_static_functions", {})
        if (function := self.dygraph_function) not in bound:
            bound[function] = StaticFunction(function.__get__(instance), self._input_spec, self.is_property)
        return bound[function]

    def __call__(self, *args: object, **kwargs: object) -> Any:
        result = ProgramTranslator().get_output(self.dygraph_function, *args, **kwargs)
        if current_builder().is_eager:
            self._last_call = described(self.dygraph_function, args, kwargs)
            self._last_outputs = [weakref.ref(each) for each in leaves(result) if isinstance(each, Variable)]
        return result

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_last_call": None, "_last_outputs": [], "_translated": None}

    def call_for(self, input_spec: Sequence[object] | None = None) -> Call:
        """The call to translate.

        The decorator's specs come first, and then the last call's other arguments. `input_spec` takes the place of a
        last call, unless it has fewer tensors, and so only chooses among the inputs.
        """
        specs, last = self._input_spec, self._last_call
        if specs is None and _checked(input_spec) is not None:
            is_subset = last is not None and len(tensor_specs(input_spec)) < len(tensor_specs(last[1:]))
            specs, last = (None, last) if is_subset else (input_spec, None)
        if specs is None and last is None:
            raise ArgumentError(f"the inputs of {self.dygraph_function.__name__} are not known", "Pass input_spec.")
        call = last or Call(self.dygraph_function, (), {})
        args = [*map_tensors(_as_feed, list(specs or ())), *call.args[len(specs or ()) :]]
        return call._replace(args=list(map(_named, args, _argument_names(call.function, len(args)))))

    def output_position(self, tensor: object) -> int:
        """Where a tensor stands among the results of the last call."""
        for position, output in enumerate(self._last_outputs):
            if output() is tensor:
                return position
        raise ArgumentError("output_spec takes tensors that the last call of the `to_static` function returned")

    @property
    def class_instance(self) -> object:
        return getattr(self.dygraph_function, "__self__", None)

    _class_instance = class_instance

    @property
    def _dygraph_function(self) -> Callable[..., object]:
        return getattr(self.dygraph_function, "__func__", self.dygraph_function)

    def _signature(self, call: Call) -> str:
        """Describes what a program depends on: the mode, the tensors' specs and the other arguments."""

        def summary(value: object) -> object:
            if isinstance(value, Feed):
                return value.spec
            return value if isinstance(value, str | int | float | None) else id(value)

        return repr((getattr(self.class_instance, "training", None), list(map(summary, leaves(call[1:])))))

    def _program_of(self, call: Call) -> ConcreteProgram:
        signature = self._signature(call)
        if self._translated is None or self._translated[0] != signature:
            self._translated = signature, translate(call, any_batch=False)
            self._translations += 1
        return self._translated[1]

    def get_concrete_program(self, *args: object, **kwargs: object) -> tuple[ConcreteProgram, "StaticFunction"]:
        """Translates the function for these tensors or specs. Returns the program, and a callable that computes it."""
        self._last_call = described(self.dygraph_function, *map_tensors(_as_feed, (args, kwargs)))
        return self.concrete_program, self

    def concrete_program_specify_input_spec(
        self, input_spec: Sequence[object] | None = None, with_hook: bool = False, is_prim_infer: bool = False
    ) -> ConcreteProgram:
        """Translates the function for the decorator's specs, or else for `input_spec`, or else for the last call."""
        call = self.call_for(input_spec)
        if with_hook and isinstance(self.class_instance, Layer):
            return translate(call._replace(function=self.class_instance), any_batch=False)
        return self._program_of(call)

    def get_traced_count(self) -> int:
        """The number of programs that have been asked for. A call needs none."""
        return self._translations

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
        """Puts the plain method back on its layer, and those of the sublayers on theirs. Returns the plain function."""
        function, owner = self.dygraph_function, self.class_instance
        if owner is not None:
            setattr(owner, function.__name__, function)
        for layer in owner.sublayers() if isinstance(owner, Layer) else ():
            vars(layer).update({name: each.dygraph_function for name, each in static_methods(layer).items()})
        return function


def static_methods(layer: Layer) -> dict[str, StaticFunction]:
    names = [name for name in dir(layer) if isinstance(inspect.getattr_static(layer, name, None), StaticFunction)]
    return {name: getattr(layer, name) for name in names}


def tensor_specs(nest: object) -> list[Feed]:
    """The descriptions of the tensors in a nest of arguments, in the order of a program's inputs."""
    return [each for each in map(_as_feed, leaves(nest)) if isinstance(each, Feed)]


def _checked(input_spec: Sequence[object] | None) -> Sequence[object] | None:
    if not isinstance(input_spec, list | tuple | None):
        raise ArgumentTypeError(f"input_spec must be a list, with an entry for each argument, but got {input_spec!r}")
    return input_spec


def _as_feed(spec: object) -> object:
    if isinstance(spec, InputSpec):
        dtype = as_dtype("float32" if spec.dtype is None else spec.dtype)
        return Feed(spec.name, Spec(tuple(spec.shape), dtype), spec.stop_gradient)
    return Feed(None, spec.spec, spec.stop_gradient) if isinstance(spec, Variable) else spec


def _argument_names(function: Callable[..., object], count: int) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    return [*names, *(f"_jst.{position}" for position in range(len(names), count))]


def _named(value: Any, name: str) -> object:
    """Gives each unnamed feed its parameter's name, with its position in a list added, or its key in a dict."""
    if isinstance(value, Feed):
        return value._replace(name=value.name or name)
    if type(value) in (list, tuple):
        return type(value)(_named(each, f"{name}_{position}") for position, each in enumerate(value))
    return {key: _named(each, str(key)) for key, each in value.items()} if type(value) is dict else value


def to_static(
    function: Callable[..., object] | None = None,
    input_spec: Sequence[object] | None = None,
    build_strategy: BuildStrategy | None = None,
    property: bool = False,
    *,
    backend: str | None = None,
    full_graph: bool | None = None,
) -> Any:
    """Makes a function, a method or a layer's `forward` convertible to a static program.

    `build_strategy`, `backend` and `full_graph` choose among Paddle's compilers, and change no result.

    Differs: a call always gives the eager results; the code is translated only when its program is read or saved.
    """
    if function is None:
        return functools.partial(to_static, input_spec=input_spec, property=property)
    if isinstance(function, Layer):
        vars(function)["forward"] = to_static(function.forward, input_spec)
        return function
    if not callable(function):
        raise ArgumentTypeError(f"to_static takes a function or a Layer, but got {type(function).__name__}")
    return StaticFunction(unwrap_decorators(function)[1], input_spec, property)


def unwrap_decorators(func: Callable[..., object]) -> tuple[list[StaticFunction], Callable[..., object]]:
    """Returns the `to_static` wrapper in a list, if there is one, and the function under it."""
    return ([func], func.dygraph_function) if isinstance(func, StaticFunction) else ([], func)


def convert_to_static(function: Callable[..., object]) -> Callable[..., Any]:
    """Returns a function that, in static mode, appends this one's translation to the current program."""
    return convert_function_with_cache(unwrap_decorators(function)[1])
