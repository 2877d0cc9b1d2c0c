"""The base class of the layers that only store the options of a function, and call it."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

from oarlock.errors import ArgumentTypeError
from oarlock.frontend.dygraph.layer import Layer


class Functional(Layer):
    """A layer that calls a function, declared as `class ReLU(Functional, function=F.relu)`.

    Its constructor takes the function's parameters after the first `inputs`, or those that `options` lists. Each
    becomes an attribute, which can be changed later. Any other keyword of the declaration is passed to every call.
    """

    _options: ClassVar[inspect.Signature]
    _given: dict[str, object]  # the options' values, in one dict so that graph capture can guard them

    if TYPE_CHECKING:

        def __init__(self, *args: object, **kwargs: object) -> None: ...

    def __init_subclass__(
        cls, function: Callable[..., object] | None = None, inputs: int = 1, options: str | None = None, **fixed: object
    ) -> None:
        super().__init_subclass__()
        if function is not None:  # a user's subclass inherits its parent's
            for name, member in _members(cls.__name__, function, inputs, options, fixed).items():
                setattr(cls, name, member)

    def extra_repr(self) -> str:
        values = ((each, self._given[name]) for name, each in self._options.parameters.items())
        return ", ".join(f"{each.name}={value}" for each, value in values if value is not each.default)


def _option(name: str) -> property:
    return property(lambda self: self._given[name], lambda self, value: self._given.update({name: value}))


def _members(
    name: str, function: Callable[..., object], inputs: int, options: str | None, fixed: dict[str, object]
) -> dict[str, object]:
    parameters = inspect.signature(function).parameters
    names = [each for each in list(parameters)[inputs:] if each != "training"] if options is None else options.split()
    signature, has_modes = inspect.Signature([parameters[each] for each in names]), "training" in parameters

    def initialize(self: Functional, *args: object, **kwargs: object) -> None:
        Layer.__init__(self)
        try:
            given = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise ArgumentTypeError(f"{name}: {error}") from None
        given.apply_defaults()
        self._given = dict(given.arguments)

    def forward(self: Functional, *args: object, **kwargs: object) -> object:
        mode = {"training": self.training} if has_modes else {}
        return function(*args, **self._given | fixed | mode | kwargs)

    own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    vars(initialize)["__signature__"] = inspect.Signature([own, *signature.parameters.values()])
    members: dict[str, object] = {
        "__init__": initialize,
        "forward": forward,
        "_options": signature,
        "__doc__": function.__doc__,
        "__module__": __name__.partition(".layer.")[0],
    }
    members.update((each, _option(each)) for each in names)
    # Paddle stores many options with a leading underscore, and programs set those.
    members.update((f"_{each}", _option(each)) for each in names if each != "dtype")
    members.update({"ksize": _option("kernel_size")} if "kernel_size" in names else {})
    return members
