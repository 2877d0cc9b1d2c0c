"""Activations, with 2.x's names and defaults."""

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import apply, choice, named, without_gradient
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import Unary, in_place
from oarlock.paddle.nn._steps import Name, cast, indicator, rank, unary

__all__ = [
    "celu", "elu", "elu_", "gelu", "glu", "gumbel_softmax", "hardshrink", "hardsigmoid", "hardswish", "hardtanh",
    "hardtanh_", "leaky_relu", "leaky_relu_", "log_sigmoid", "log_softmax", "maxout", "mish", "prelu", "relu", "relu6",
    "relu_", "rrelu", "selu", "sigmoid", "silu", "softmax", "softmax_", "softplus", "softshrink", "softsign", "swish",
    "tanh", "tanh_", "tanhshrink", "thresholded_relu", "thresholded_relu_",
]  # fmt: skip


def _activation(public: str, op_type: str | None = None, **attrs: object) -> Unary:
    def activation(x: Variable, name: Name = None) -> Variable:
        return unary(op_type or public, x, name, **attrs)

    return named(public, activation)


hardswish = _activation("hardswish", "hard_swish")
log_sigmoid = _activation("log_sigmoid", "logsigmoid")
mish = _activation("mish", threshold=20.0)
relu = _activation("relu")
relu6 = _activation("relu6")
sigmoid = _activation("sigmoid")
silu = _activation("silu")
softsign = _activation("softsign")
swish = _activation("swish", beta=1.0)
tanh = _activation("tanh")
tanhshrink = _activation("tanhshrink", "tanh_shrink")


def celu(x: Variable, alpha: float = 1.0, name: Name = None) -> Variable:
    if alpha == 0:
        raise ArgumentError("celu divides by alpha, so it cannot be 0")
    return unary("celu", x, name, alpha=alpha)


def elu(x: Variable, alpha: float = 1.0, name: Name = None) -> Variable:
    return unary("elu", x, name, alpha=alpha)


def gelu(x: Variable, approximate: bool = False, name: Name = None) -> Variable:
    return unary("gelu", x, name, approximate=approximate)


def hardshrink(x: Variable, threshold: float = 0.5, name: Name = None) -> Variable:
    return unary("hard_shrink", x, name, threshold=threshold)


def hardtanh(x: Variable, min: float = -1.0, max: float = 1.0, name: Name = None) -> Variable:
    return unary("brelu", x, name, t_min=min, t_max=max)


def hardsigmoid(x: Variable, slope: float = 0.1666667, offset: float = 0.5, name: Name = None) -> Variable:
    return unary("hard_sigmoid", x, name, slope=slope, offset=offset)


def leaky_relu(x: Variable, negative_slope: float = 0.01, name: Name = None) -> Variable:
    return unary("leaky_relu", x, name, alpha=negative_slope)


def prelu(x: Variable, weight: Variable, data_format: str = "NCHW", name: Name = None) -> Variable:
    choice("data_format", data_format, "NC", "NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC")
    attrs = {
        "mode": "channel" if weight.shape[0] > 1 else "all",
        "data_format": "NCHW" if data_format[1] == "C" else "NHWC",
    }
    return apply("prelu", {"X": x, "Alpha": weight}, attrs, name)


def _uniform_like(x: Variable, low: float, high: float) -> Variable:
    attrs = {"shape": call("shape", {"Input": x}), "dtype": x.dtype, "min": low, "max": high}
    return without_gradient(call("uniform_random", {}, attrs))


def rrelu(
    x: Variable, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = True, name: Name = None
) -> Variable:
    """Applies a leaky ReLU whose slopes are drawn from `lower` to `upper` in training, and are otherwise their mean."""
    if not 0 <= lower <= upper <= 1:
        raise ArgumentError(f"rrelu needs 0 <= lower <= upper <= 1, but got {lower} and {upper}")
    return apply("rrelu", {"X": x}, {"lower": lower, "upper": upper, "is_test": not training}, name)[0]


def maxout(x: Variable, groups: int, axis: int = 1, name: Name = None) -> Variable:
    return unary("maxout", x, name, groups=groups, axis=axis)


def selu(
    x: Variable, scale: float = 1.0507009873554805, alpha: float = 1.6732632423543772, name: Name = None
) -> Variable:
    return unary("selu", x, name, scale=scale, alpha=alpha)


def softmax(x: Variable, axis: int = -1, dtype: DTypeLike | None = None, name: Name = None) -> Variable:
    return unary("softmax", cast(x, dtype), name, axis=axis)


def log_softmax(x: Variable, axis: int = -1, dtype: DTypeLike | None = None, name: Name = None) -> Variable:
    return unary("log_softmax", cast(x, dtype), name, axis=axis)


def softplus(x: Variable, beta: float = 1, threshold: float = 20, name: Name = None) -> Variable:
    return unary("softplus", x, name, beta=beta, threshold=threshold)


def softshrink(x: Variable, threshold: float = 0.5, name: Name = None) -> Variable:
    return apply("softshrink", {"X": x}, {"lambda": threshold}, name)


def thresholded_relu(x: Variable, threshold: float = 1.0, name: Name = None) -> Variable:
    return unary("thresholded_relu", x, name, threshold=threshold)


def glu(x: Variable, axis: int = -1, name: Name = None) -> Variable:
    values, gates = call("split", {"X": x}, {"num": 2, "axis": axis + rank(x) if axis < 0 else axis})
    return values * sigmoid(gates)


def gumbel_softmax(
    x: Variable, temperature: float = 1.0, hard: bool = False, axis: int = -1, name: Name = None
) -> Variable:
    noise = unary("log", -unary("log", _uniform_like(x, 1e-5, 1 - 1e-7)))
    soft = softmax((x - noise) / temperature, axis, name=name)
    if not hard:
        return soft
    chosen = indicator(soft == unary("reduce_max", soft, dim=[axis], keep_dim=True), soft)
    return chosen + (soft - without_gradient(unary("assign", soft)))


elu_, relu_, softmax_, tanh_ = in_place(elu), in_place(relu), in_place(softmax), in_place(tanh)
hardtanh_, leaky_relu_, thresholded_relu_ = in_place(hardtanh), in_place(leaky_relu), in_place(thresholded_relu)
