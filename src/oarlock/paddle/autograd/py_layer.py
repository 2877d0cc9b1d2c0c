"""Functions with a backward pass of the user's own."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from oarlock.eager import function
from oarlock.eager.function import PyLayerContext
from oarlock.errors import UnsupportedError
from oarlock.frontend.dygraph.grad_mode import no_grad
from oarlock.frontend.mode import current_tracer
from oarlock.frontend.to_static import builder, calls

__all__ = ["PyLayer", "PyLayerContext", "once_differentiable"]

_P = ParamSpec("_P")
_R = TypeVar("_R")


class PyLayer:
    """Subclass it with the static methods `forward` and `backward`, and call `apply`.

    `backward` gets a gradient for each tensor that `forward` returned, and returns one for each tensor that it got.

    Differs: `forward` may return a leaf that it was given, and a gradient for a tensor that needs none is dropped;
    Paddle raises at both. After `mark_not_inplace`, the input's other uses keep their gradients. A gradient of the
    wrong size raises. `jit.save` keeps the operators of `forward`, so a model that is loaded and trained further
    differentiates those.
    """

    @staticmethod
    def forward(ctx: PyLayerContext, *args: Any, **kwargs: Any) -> object:
        raise UnsupportedError("a PyLayer must define forward")

    @staticmethod
    def backward(ctx: PyLayerContext, *args: Any) -> object:
        raise UnsupportedError("a PyLayer must define backward to pass a gradient on")

    @classmethod
    def apply(cls, *args: object, **kwargs: object) -> Any:
        if builder.current():
            return calls.convert_call(cls.forward)(PyLayerContext(), *args, **kwargs)
        current_tracer(f"{cls.__name__}.apply")
        return function.apply(cls.__name__, cls.forward, cls.backward, args, kwargs)


EagerPyLayer, EagerPyLayerContext = PyLayer, PyLayerContext


def once_differentiable(backward: Callable[_P, _R]) -> Callable[_P, _R]:
    """Decorates a `backward` that has no gradient of its own."""
    return no_grad(backward)
