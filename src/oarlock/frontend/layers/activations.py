"""Activations and other functions of each element."""

from collections.abc import Sequence
from typing import Protocol

from oarlock.errors import warn
from oarlock.frontend.layers.common import apply, choice, named
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.frontend.parameters.initializers import Constant
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.variable import Variable

__all__ = [
    "abs", "acos", "asin", "atan", "brelu", "ceil", "cos", "elu", "erf", "exp", "floor", "gelu", "hard_shrink",
    "hard_sigmoid", "hard_swish", "leaky_relu", "log", "log_softmax", "logsigmoid", "mish", "pow", "prelu",
    "reciprocal", "relu", "relu6", "round", "rsqrt", "selu", "sigmoid", "sin", "soft_relu", "softmax", "softplus",
    "softshrink", "softsign", "sqrt", "square", "stanh", "swish", "tanh", "tanh_shrink", "thresholded_relu",
]  # fmt: skip


def round(x: Variable, name: str | None = None) -> Variable:
    """Rounds to the nearest integer.

    Differs: Every half goes away from zero. Paddle takes some to the even number, depending on their position.
    """
    return apply("round", {"X": x}, name=name)


class _Unary(Protocol):
    def __call__(self, x: Variable, name: str | None = None) -> Variable: ...


def _unary(op_type: str) -> _Unary:
    def function(x: Variable, name: str | None = None) -> Variable:
        return apply(op_type, {"X": x}, name=name)

    return named(op_type, function)


abs = _unary("abs")
acos = _unary("acos")
asin = _unary("asin")
atan = _unary("atan")
ceil = _unary("ceil")
cos = _unary("cos")
erf = _unary("erf")
exp = _unary("exp")
floor = _unary("floor")
log = _unary("log")
logsigmoid = _unary("logsigmoid")
reciprocal = _unary("reciprocal")
relu = _unary("relu")
rsqrt = _unary("rsqrt")
sigmoid = _unary("sigmoid")
sin = _unary("sin")
softplus = _unary("softplus")
softsign = _unary("softsign")
sqrt = _unary("sqrt")
square = _unary("square")
tanh = _unary("tanh")
tanh_shrink = _unary("tanh_shrink")


def softmax(input: Variable, use_cudnn: bool = False, name: str | None = None, axis: int = -1) -> Variable:
    return apply("softmax", {"X": input}, {"axis": axis}, name)


def log_softmax(
    input: Variable, axis: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Variable:
    helper = LayerHelper("log_softmax", name=name)
    x = input if dtype is None else input.astype(dtype)
    return helper.call("log", {"X": helper.call("softmax", {"X": x}, {"axis": axis})})


def pow(x: Variable, factor: float | Variable = 1.0, name: str | None = None) -> Variable:
    return apply("pow", {"X": x}, {"factor": factor}, name)


def leaky_relu(x: Variable, alpha: float = 0.02, name: str | None = None) -> Variable:
    return apply("leaky_relu", {"X": x}, {"alpha": alpha}, name)


def relu6(x: Variable, threshold: float = 6.0, name: str | None = None) -> Variable:
    return apply("relu6", {"X": x}, {"threshold": threshold}, name)


def brelu(x: Variable, t_min: float = 0.0, t_max: float = 24.0, name: str | None = None) -> Variable:
    return apply("brelu", {"X": x}, {"t_min": t_min, "t_max": t_max}, name)


def soft_relu(x: Variable, threshold: float = 40.0, name: str | None = None) -> Variable:
    """Returns log(1 + exp(x)), with x clipped to ±threshold.

    Differs: The gradient is the true one beyond the threshold.
    """
    return apply("soft_relu", {"X": x}, {"threshold": threshold}, name)


def elu(x: Variable, alpha: float = 1.0, name: str | None = None) -> Variable:
    return apply("elu", {"X": x}, {"alpha": alpha}, name)


def selu(x: Variable, scale: float | None = None, alpha: float | None = None, name: str | None = None) -> Variable:
    return apply("selu", {"X": x}, {"scale": scale, "alpha": alpha}, name)


def gelu(x: Variable, approximate: bool = False) -> Variable:
    return apply("gelu", {"X": x}, {"approximate": approximate})


def stanh(x: Variable, scale_a: float = 0.67, scale_b: float = 1.7159, name: str | None = None) -> Variable:
    return apply("stanh", {"X": x}, {"scale_a": scale_a, "scale_b": scale_b}, name)


def swish(x: Variable, beta: float = 1.0, name: str | None = None) -> Variable:
    """Returns x * sigmoid(x). Paddle's layer ignores `beta`, and weights trained with it depend on that.

    Differs: It warns that, as in Paddle, `beta` is ignored.
    """
    if beta != 1:
        warn(f"swish uses beta=1, not {beta}, as Paddle does")
    return apply("swish", {"X": x}, name=name)


def mish(x: Variable, threshold: float = 20, name: str | None = None) -> Variable:
    """Returns x * tanh(softplus(x)).

    Differs: The gradient is the true one beyond the threshold.
    """
    return apply("mish", {"X": x}, {"threshold": threshold or -1}, name)


def hard_sigmoid(x: Variable, slope: float = 0.2, offset: float = 0.5, name: str | None = None) -> Variable:
    return apply("hard_sigmoid", {"X": x}, {"slope": slope, "offset": offset}, name)


def hard_swish(
    x: Variable, threshold: float = 6.0, scale: float = 6.0, offset: float = 3.0, name: str | None = None
) -> Variable:
    """Returns x * min(max(x + offset, 0), threshold) / scale.

    Differs: The gradient is the true one when `threshold` differs from `scale`.
    """
    return apply("hard_swish", {"X": x}, {"threshold": threshold, "scale": scale, "offset": offset}, name)


def softshrink(x: Variable, alpha: float | None = None, name: str | None = None) -> Variable:
    return apply("softshrink", {"X": x}, {"lambda": alpha}, name)


def hard_shrink(x: Variable, threshold: float | None = None) -> Variable:
    return apply("hard_shrink", {"X": x}, {"threshold": threshold})


def thresholded_relu(x: Variable, threshold: float | None = None) -> Variable:
    return apply("thresholded_relu", {"X": x}, {"threshold": threshold})


def slope_shape(mode: str, sample: Sequence[int]) -> list[int]:
    shapes = {"all": [1], "channel": [1, *sample[:1], 1, 1], "element": [1, *sample]}
    return shapes[choice("mode", mode, *shapes)]


def prelu(x: Variable, mode: str, param_attr: ParamAttrLike = None, name: str | None = None) -> Variable:
    """A leaky ReLU with a learned slope: one for `all`, for each `channel`, or for each `element` of a sample."""
    helper = LayerHelper("prelu", x=x, name=name)
    shape = slope_shape(mode, helper.input("x").shape[1:])
    alpha = helper.create_parameter(param_attr, shape, x.dtype, default_initializer=Constant(0.25))
    return helper.call("prelu", {"X": x, "Alpha": alpha}, {"mode": mode})
