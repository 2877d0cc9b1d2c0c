"""The element-wise functions that need more than one line of `_table`. Operands broadcast as in NumPy."""

import math
import numbers
from collections.abc import Sequence

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.frontend import layers
from oarlock.frontend.layers.arithmetic import scale
from oarlock.frontend.layers.common import apply
from oarlock.ir.aliases import NumberOrTensor
from oarlock.ir.arithmetic import loses_digits
from oarlock.ir.types import FLOATING, INEXACT, VarType
from oarlock.ir.variable import Variable
from oarlock.ops.broadcast import broadcast_shapes
from oarlock.paddle._arguments import Name, checked, in_place, tensor_of
from oarlock.paddle.tensor._table import maximum, minimum, subtract

__all__ = [
    "add_n", "atan2", "broadcast_shape", "clip", "clip_", "deg2rad", "frac", "frac_", "increment", "lerp", "lerp_",
    "logit", "logit_", "neg", "neg_", "pow", "pow_", "rad2deg", "scale", "scale_", "stanh", "trunc", "trunc_",
]  # fmt: skip


def add_n(inputs: Variable | Sequence[Variable], name: Name = None) -> Variable:
    return apply("sum", {"X": inputs}, name=name, layer="add_n")


def pow(x: Variable, y: NumberOrTensor, name: Name = None) -> Variable:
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


def lerp(x: Variable, y: Variable, weight: NumberOrTensor, name: Name = None) -> Variable:
    return apply("lerp", {"X": x, "Y": y, "Weight": tensor_of(weight, checked(x, "lerp").dtype)}, name=name)


def deg2rad(x: Variable, name: Name = None) -> Variable:
    return scale(x if x.dtype in INEXACT else x.astype("float32"), math.pi / 180, name=name)


def rad2deg(x: Variable, name: Name = None) -> Variable:
    return scale(x if x.dtype in INEXACT else x.astype("float32"), 180 / math.pi, name=name)


def increment(x: Variable, value: float = 1.0, name: Name = None) -> Variable:
    """Adds `value` to `x` in place."""
    return layers.increment(x, value)


def clip(
    x: Variable, min: NumberOrTensor | None = None, max: NumberOrTensor | None = None, name: Name = None
) -> Variable:
    """Limits each element to [min, max]. Each bound is a number, a tensor of one element, or None."""
    dtype = checked(x, "clip").dtype
    if isinstance(min, numbers.Real) and isinstance(max, numbers.Real) and dtype in FLOATING and max < min:
        raise ArgumentError(f"clip: min must not be above max, but got min={min} and max={max}")
    if dtype not in FLOATING or isinstance(min, Variable) or isinstance(max, Variable) or loses_digits(dtype, min, max):
        # The attributes are single-precision floats, which would round large integers and float64 bounds.
        for bound, limit in ((min, maximum), (max, minimum)):
            x = x if bound is None else limit(x, _constant_bound(bound, dtype))
        return x
    widest = float(np.finfo("float16" if dtype == VarType.FP16 else "float32").max)
    low, high = -widest if min is None else min, widest if max is None else max
    return apply("clip", {"X": x}, {"min": low, "max": high}, name)


def _constant_bound(bound: NumberOrTensor, dtype: VarType) -> Variable:
    made = layers.cast(bound, dtype) if isinstance(bound, Variable) else tensor_of(bound, dtype)
    made.stop_gradient = True
    return made


def broadcast_shape(x_shape: Sequence[int], y_shape: Sequence[int]) -> list[int]:
    """The shape to which two broadcast. A size of -1 is not known yet."""
    if (shape := broadcast_shapes(x_shape, y_shape)) is None:
        raise ArgumentError(f"shapes {list(x_shape)} and {list(y_shape)} cannot be broadcast")
    return list(shape)


clip_, frac_, lerp_, logit_ = in_place(clip), in_place(frac), in_place(lerp), in_place(logit)
neg_, pow_, scale_, trunc_ = in_place(neg), in_place(pow), in_place(scale), in_place(trunc)
