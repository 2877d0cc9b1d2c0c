"""Arithmetic on each element. Operands broadcast as in NumPy."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.frontend import layers
from oarlock.frontend.layers.arithmetic import scale
from oarlock.frontend.layers.common import apply
from oarlock.ir.types import FLOATING, VarType
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import Name, binary, checked, in_place, tensor_of, unary

__all__ = [
    "abs", "acos", "acosh", "add", "add_", "add_n", "asin", "asinh", "atan", "atan2", "atanh", "broadcast_shape",
    "ceil", "ceil_", "clip", "clip_", "cos", "cosh", "deg2rad", "digamma", "divide", "erf", "erfinv", "exp", "exp_",
    "expm1", "floor", "floor_", "floor_divide", "floor_mod", "fmax", "fmin", "frac", "heaviside", "increment",
    "isfinite", "isinf", "isnan", "lerp", "lgamma", "log", "log1p", "log2", "log10", "logit", "maximum", "minimum",
    "mod", "multiply", "neg", "pow", "rad2deg", "reciprocal", "reciprocal_", "remainder", "round", "round_", "rsqrt",
    "rsqrt_", "scale", "scale_", "sgn", "sign", "sin", "sinh", "sqrt", "sqrt_", "square", "stanh", "subtract",
    "subtract_", "tan", "tanh", "tanh_", "trunc",
]  # fmt: skip

abs, sign, ceil, floor, round = map(unary, ("abs", "sign", "ceil", "floor", "round"))
sin, cos, tan, asin, acos, atan = map(unary, ("sin", "cos", "tan", "asin", "acos", "atan"))
sinh, cosh, tanh, asinh, acosh, atanh = map(unary, ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"))
exp, expm1, log, log1p, log2, log10 = map(unary, ("exp", "expm1", "log", "log1p", "log2", "log10"))
square, sqrt, rsqrt, reciprocal = map(unary, ("square", "sqrt", "rsqrt", "reciprocal"))
erf, erfinv, lgamma, digamma = map(unary, ("erf", "erfinv", "lgamma", "digamma"))
isfinite, isinf, isnan = (unary(name, f"{name}_v2") for name in ("isfinite", "isinf", "isnan"))
sgn = unary("sgn", "sign")

add, subtract = binary("add", "elementwise_add"), binary("subtract", "elementwise_sub")
multiply, divide = binary("multiply", "elementwise_mul"), binary("divide", "elementwise_div")
maximum, minimum = binary("maximum", "elementwise_max"), binary("minimum", "elementwise_min")
fmax, fmin, heaviside = (binary(name, f"elementwise_{name}") for name in ("fmax", "fmin", "heaviside"))
floor_divide = binary("floor_divide", "elementwise_floordiv")
mod = floor_mod = remainder = binary("remainder", "elementwise_mod")


def add_n(inputs: Variable | Sequence[Variable], name: Name = None) -> Variable:
    return apply("sum", {"X": inputs}, name=name, layer="add_n")


def pow(x: Variable, y: Any, name: Name = None) -> Variable:
    if isinstance(y, Variable):
        return apply("elementwise_pow", {"X": x, "Y": y}, name=name)
    base = x if float(y).is_integer() else checked(x, "pow")._promoted_for(y)
    return apply("pow", {"X": base}, {"factor": y}, name)


def neg(x: Variable, name: Name = None) -> Variable:
    return scale(x, -1.0, name=name)


def trunc(input: Variable, name: Name = None) -> Variable:
    return apply("trunc", {"X": input}, name=name)


def frac(x: Variable, name: Name = None) -> Variable:
    return subtract(x, trunc(x), name)


def logit(x: Variable, eps: float | None = None, name: Name = None) -> Variable:
    return apply("logit", {"X": x}, {"eps": eps or 0.0}, name)


def stanh(x: Variable, scale_a: float = 0.67, scale_b: float = 1.7159, name: Name = None) -> Variable:
    return apply("stanh", {"X": x}, {"scale_a": scale_a, "scale_b": scale_b}, name)


def atan2(x: Variable, y: Variable, name: Name = None) -> Variable:
    return apply("atan2", {"X1": x, "X2": y}, name=name)


def lerp(x: Variable, y: Variable, weight: Any, name: Name = None) -> Variable:
    return apply("lerp", {"X": x, "Y": y, "Weight": tensor_of(weight, checked(x, "lerp").dtype)}, name=name)


def deg2rad(x: Variable, name: Name = None) -> Variable:
    return scale(x if x.dtype in FLOATING else x.astype("float32"), math.pi / 180, name=name)


def rad2deg(x: Variable, name: Name = None) -> Variable:
    return scale(x if x.dtype in FLOATING else x.astype("float32"), 180 / math.pi, name=name)


def increment(x: Variable, value: float = 1.0, name: Name = None) -> Variable:
    """Changes `x` itself."""
    return layers.increment(x, value)


def clip(x: Variable, min: Any = None, max: Any = None, name: Name = None) -> Variable:
    """Each bound is a number, a tensor of one element, or None."""
    dtype = checked(x, "clip").dtype
    if dtype not in FLOATING or isinstance(min, Variable) or isinstance(max, Variable):
        # The attributes are single-precision floats, which would round large integers.
        for bound, limit in ((min, maximum), (max, minimum)):
            x = x if bound is None else limit(x, _fixed(bound, dtype))
        return x
    widest = float(np.finfo("float16" if dtype == VarType.FP16 else "float32").max)
    low, high = -widest if min is None else min, widest if max is None else max
    if low > high:
        raise ArgumentError(f"clip: min must not be above max, but got min={min} and max={max}")
    return apply("clip", {"X": x}, {"min": low, "max": high}, name)


def _fixed(bound: Any, dtype: VarType) -> Variable:
    made = layers.cast(bound, dtype) if isinstance(bound, Variable) else tensor_of(bound, dtype)
    made.stop_gradient = True
    return made


def broadcast_shape(x_shape: Sequence[int], y_shape: Sequence[int]) -> list[int]:
    try:
        return list(np.broadcast_shapes(tuple(x_shape), tuple(y_shape)))
    except ValueError:
        raise ArgumentError(f"shapes {list(x_shape)} and {list(y_shape)} cannot be broadcast") from None


add_, subtract_, scale_, clip_, tanh_, exp_ = map(in_place, (add, subtract, scale, clip, tanh, exp))
ceil_, floor_, round_, sqrt_, rsqrt_, reciprocal_ = map(in_place, (ceil, floor, round, sqrt, rsqrt, reciprocal))
