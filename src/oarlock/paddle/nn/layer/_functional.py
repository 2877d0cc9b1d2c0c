"""Layers that only remember the options of a function."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar

from oarlock.errors import ArgumentTypeError
from oarlock.frontend.dygraph.layer import Layer


class Functional(Layer):
    """Each option is an attribute, which can be changed later."""

    _options: ClassVar[inspect.Signature]
    _given: dict[str, Any]  # in one place, where graph capture can guard them

    def extra_repr(self) -> str:
        values = ((each, self._given[name]) for name, each in self._options.parameters.items())
        return ", ".join(f"{each.name}={value}" for each, value in values if value is not each.default)


def _option(name: str) -> property:
    return property(lambda self: self._given[name], lambda self, value: self._given.update({name: value}))


def layer_of(name: str, function: Callable[..., Any], inputs: int = 1, options: str | None = None, **fixed: Any) -> Any:
    """Its constructor takes the function's parameters after the inputs, or those that `options` lists."""
    parameters = inspect.signature(function).parameters
    names = [each for each in list(parameters)[inputs:] if each != "training"] if options is None else options.split()
    signature, has_modes = inspect.Signature([parameters[each] for each in names]), "training" in parameters

    def start(self: Functional, *args: Any, **kwargs: Any) -> None:
        Layer.__init__(self)
        try:
            given = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise ArgumentTypeError(f"{name}: {error}") from None
        given.apply_defaults()
        self._given = dict(given.arguments)

    def forward(self: Functional, *args: Any, **kwargs: Any) -> Any:
        mode = {"training": self.training} if has_modes else {}
        return function(*args, **self._given | fixed | mode | kwargs)

    own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    vars(start)["__signature__"] = inspect.Signature([own, *signature.parameters.values()])
    members: dict[str, Any] = {
        "__init__": start,
        "forward": forward,
        "_options": signature,
        "__doc__": function.__doc__,
    }
    members.update((each, _option(each)) for each in names)
    # Paddle keeps many under these names, and programs set them.
    members.update((f"_{each}", _option(each)) for each in names if each != "dtype")
    members.update({"ksize": _option("kernel_size")} if "kernel_size" in names else {})
    return type(name, (Functional,), {**members, "__module__": __name__.partition(".layer.")[0]})
