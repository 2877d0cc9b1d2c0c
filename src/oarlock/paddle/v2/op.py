"""Functions of a layer's elements. Importing this also gives layers their `+`, `-` and `*`."""

from collections.abc import Callable
from numbers import Real

from typing_extensions import TypeIs

from oarlock.errors import ArgumentTypeError, warn
from oarlock.paddle.v2 import activation, layer
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerOutput

__all__ = ["abs", "exp", "log", "reciprocal", "relu", "sigmoid", "softmax", "sqrt", "square", "tanh"]


def _function(act: type) -> Callable[..., LayerOutput]:
    def function(input: LayerOutput, name: str | None = None) -> LayerOutput:
        return layer.mixed(input=layer.identity_projection(input), name=name_for(name, function.__name__), act=act())

    function.__name__ = function.__qualname__ = act.__name__.lower()
    return function


abs = _function(activation.Abs)
exp = _function(activation.Exp)
log = _function(activation.Log)
reciprocal = _function(activation.Reciprocal)
relu = _function(activation.Relu)
sigmoid = _function(activation.Sigmoid)
softmax = _function(activation.Softmax)
sqrt = _function(activation.Sqrt)
square = _function(activation.Square)
tanh = _function(activation.Tanh)


def _is_number(other: LayerOutput | float, sign: str) -> TypeIs[float | int]:
    if not isinstance(other, (Real, LayerOutput)):
        raise ArgumentTypeError(f"{sign} takes a layer with a number or a layer, but got {type(other).__name__}")
    return isinstance(other, Real)


def _add(x: LayerOutput, other: LayerOutput | float) -> LayerOutput:
    if _is_number(other, "+"):
        return layer.slope_intercept(x, intercept=other)
    if x.size != other.size:
        x, other = (other, x) if x.size == 1 else (x, other)
        if other.size != 1:
            raise ArgumentTypeError(f"layers of sizes {x.size} and {other.size} cannot be added, unless one has size 1")
        other = layer.repeat(other, x.size)
    return layer.mixed(input=[layer.identity_projection(x), layer.identity_projection(other)])


def _negate(x: LayerOutput) -> LayerOutput:
    return layer.slope_intercept(x, slope=-1.0)


def _subtract(x: LayerOutput, other: LayerOutput | float) -> LayerOutput:
    if not _is_number(other, "-"):
        return _add(x, _negate(other))
    if other:  # saved weights were trained with this bug
        warn(f"as in v2, `layer - {other}` adds the number; write `layer + {-other}` to subtract it")
    return _add(x, other)


def _subtract_from(x: LayerOutput, other: LayerOutput | float) -> LayerOutput:
    _is_number(other, "-")
    return _add(_negate(x), other)


def _multiply(x: LayerOutput, other: LayerOutput | float) -> LayerOutput:
    if _is_number(other, "*"):
        return layer.slope_intercept(x, slope=other)
    if 1 not in (x.size, other.size):
        raise ArgumentTypeError(
            f"layers of sizes {x.size} and {other.size} cannot be multiplied, unless one has size 1",
            "A dotmul_operator in a mixed layer multiplies them element by element.",
        )
    return layer.scaling(other, x) if x.size == 1 else layer.scaling(x, other)


_METHODS = {
    "add": _add,
    "radd": _add,
    "mul": _multiply,
    "rmul": _multiply,
    "neg": _negate,
    "sub": _subtract,
    "rsub": _subtract_from,
}
for _name, _method in _METHODS.items():
    setattr(LayerOutput, f"__{_name}__", _method)
