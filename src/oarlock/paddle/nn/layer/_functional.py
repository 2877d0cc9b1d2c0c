"""The base classes of the layers that only store the options of a function, and call it."""

import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

from oarlock.errors import ArgumentTypeError
from oarlock.frontend.dygraph.layer import Layer


class Functional(Layer):
    """A layer that calls a function, declared as `class ReLU(Functional, function=F.relu)`.

    The function's first parameters are those of `forward`, which `inputs` names. The constructor takes the others, or
    those that `options` lists. Each becomes an attribute that every call reads, under its own name and any that
    `stored` gives it. `shown` lists the options that `repr` shows, by default all; one that ends in `?` is left out
    while it has its default. Any other keyword of the declaration is passed to every call.
    """

    _attribute_prefix = ""
    _attributes: ClassVar[dict[str, str]]  # for each option
    _signature: ClassVar[inspect.Signature]
    _shown: ClassVar[list[str]]

    if TYPE_CHECKING:

        def __init__(self, *args: object, **kwargs: object) -> None: ...

    def __init_subclass__(
        cls,
        function: Callable[..., object] | None = None,
        inputs: str = "x",
        options: str | None = None,
        stored: Mapping[str, str] | None = None,
        shown: str | None = None,
        **fixed: object,
    ) -> None:
        super().__init_subclass__()
        if function is None:  # a user's subclass inherits its parent's
            return
        parameters = inspect.signature(function).parameters
        others = [each for each in list(parameters)[len(inputs.split()) :] if each != "training"]
        names = others if options is None else options.split()
        cls._signature = inspect.Signature([parameters[each] for each in names])
        cls._attributes = {each: cls._attribute_prefix + each for each in names} | dict(stored or {})
        cls._shown = [f"{each}?" if each == "name" else each for each in names] if shown is None else shown.split()
        passed = cls._attributes | ({"training": "training"} if "training" in parameters else {})
        members: dict[str, object] = {
            "__init__": _constructor(cls),
            "forward": _forward(function, inputs.split(), passed, fixed),
            "__doc__": vars(cls)["__doc__"] or function.__doc__,
        }
        members |= {each: _Option() if each == kept else _alias(kept) for each, kept in cls._attributes.items()}
        members |= {kept: _Option() for kept in cls._attributes.values() if kept not in members and kept[0] != "_"}
        members |= {"ksize": _alias("kernel_size")} if cls._attributes.get("kernel_size") == "kernel_size" else {}
        for name, member in members.items():
            setattr(cls, name, member)

    def extra_repr(self) -> str:
        parts = []
        for each in self._shown:
            option = each.removesuffix("?")
            value = getattr(self, self._attributes[option])
            if option == each or value != self._signature.parameters[option].default:
                parts.append(f"{option}={value}")
        return ", ".join(parts)


class PrivateFunctional(Functional):
    """One whose attributes start with an underscore."""

    _attribute_prefix = "_"


class _Option:
    """Declares on the class an attribute that each layer holds. A default here would hide one that is a parameter."""

    def __get__(self, layer: Layer | None, owner: type | None = None) -> "_Option":
        if layer is not None:
            raise AttributeError  # so `Layer.__getattr__` looks among its members
        return self


def _alias(attribute: str) -> property:
    return property(operator.attrgetter(attribute), lambda self, value: setattr(self, attribute, value))


def _constructor(kind: type[Functional]) -> Callable[..., None]:
    def initialize(self: Functional, *args: object, **kwargs: object) -> None:
        super(kind, self).__init__()
        try:
            given = kind._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise ArgumentTypeError(f"{kind.__name__}: {error}") from None
        given.apply_defaults()
        for option, attribute in kind._attributes.items():
            setattr(self, attribute, given.arguments.get(option))

    own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    vars(initialize)["__signature__"] = inspect.Signature([own, *kind._signature.parameters.values()])
    return initialize


def _forward(
    function: Callable[..., object], inputs: Sequence[str], attributes: Mapping[str, str], fixed: Mapping[str, object]
) -> object:
    """Generates `forward`, because graph capture guards the attributes that a function's bytecode names."""
    options = [f"{option!r}: self.{attribute}" for option, attribute in attributes.items()]
    options += [f"{option!r}: {value!r}" for option, value in fixed.items()]
    source = f"""def forward(self, {"=None, ".join(inputs)}=None, *args, **kwargs):
        return function({", ".join(inputs)}, *args, **{{{", ".join([*options, "**kwargs"])}}})"""
    namespace: dict[str, object] = {"__name__": __name__, "__file__": __file__, "function": function}
    exec(compile(source, f"{__file__} ({function.__name__})", "exec"), namespace)
    return namespace["forward"]
