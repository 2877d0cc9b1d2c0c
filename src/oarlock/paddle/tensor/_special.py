"""Special functions, greatest common divisors, and the parts of floating-point numbers."""

import math

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend.layers.common import apply
from oarlock.frontend.layers.loops import while_loop
from oarlock.ir.types import FLOATING, VarType, dtype_name
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import Name, broadcast_together, cast_if_needed, checked, dtype_or_default, in_place
from oarlock.paddle.tensor import _table as ops
from oarlock.paddle.tensor._elementwise import add_n
from oarlock.paddle.tensor.attribute import is_integer
from oarlock.paddle.tensor.creation import full_like
from oarlock.paddle.tensor.search import where

__all__ = [
    "frexp", "gcd", "gcd_", "hypot", "hypot_", "i0", "i0_", "i0e", "i1", "i1e", "lcm", "lcm_", "ldexp", "ldexp_",
    "logaddexp", "multigammaln", "multigammaln_", "nan_to_num", "nan_to_num_", "nextafter", "polygamma", "polygamma_",
]  # fmt: skip


def i0(x: Variable, name: Name = None) -> Variable:
    return apply("i0", {"x": x}, name=name)


def i0e(x: Variable, name: Name = None) -> Variable:
    return apply("i0e", {"x": x}, name=name)


def i1(x: Variable, name: Name = None) -> Variable:
    return apply("i1", {"x": x}, name=name)


def i1e(x: Variable, name: Name = None) -> Variable:
    return apply("i1e", {"x": x}, name=name)


def polygamma(x: Variable, n: int, name: Name = None) -> Variable:
    return apply("polygamma", {"x": x}, {"n": n}, name)


def multigammaln(x: Variable, p: int, name: Name = None) -> Variable:
    """The logarithm of the multivariate gamma function in `p` dimensions."""
    if p < 1:
        raise ArgumentError(f"multigammaln needs p of at least 1, but got {p}")
    return add_n([ops.lgamma(x - step / 2) for step in range(p)]) + p * (p - 1) / 4 * math.log(math.pi)


def logaddexp(x: Variable, y: Variable, name: Name = None) -> Variable:
    """Differs: where x equals y, each gets half of the gradient. Paddle gives it all to y."""
    x, y = _as_float(x), _as_float(y)
    is_x = x > y
    larger, smaller = where(is_x, x, y), where(is_x, y, x)
    shift = where(ops.isinf(larger), 0.0, larger)  # or two like infinities would give NaN
    return ops.add(larger, ops.log1p(ops.exp(smaller - shift)), name)


def hypot(x: Variable, y: Variable, name: Name = None) -> Variable:
    return ops.sqrt(ops.add(ops.square(_as_float(x)), ops.square(_as_float(y))), name)


def _as_float(x: Variable) -> Variable:
    return x if checked(x, "this function").dtype in FLOATING else x.astype("float32")


def nextafter(x: Variable, y: Variable, name: Name = None) -> Variable:
    return apply("nextafter", {"x": x, "y": y}, name=name)


def ldexp(x: Variable, y: Variable, name: Name = None) -> Variable:
    """Returns x * 2**y."""
    dtype = dtype_or_default(
        "float64" if VarType.FP64 in (checked(x, "ldexp").dtype, checked(y, "ldexp").dtype) else None
    )
    return cast_if_needed(x, dtype) * 2 ** cast_if_needed(y, dtype)


def frexp(x: Variable, name: Name = None) -> tuple[Variable, Variable]:
    """Returns a mantissa of magnitude in [0.5, 1) and an exponent of 2. Zero, infinity and NaN have exponent 0."""
    if checked(x, "frexp").dtype not in FLOATING:
        raise ArgumentTypeError(f"frexp takes floating-point numbers, but got {x.spec}")
    guess = ops.floor(ops.log2(ops.abs(x)))
    guess.stop_gradient = True
    is_ordinary = ops.isfinite(guess)
    guess = where(is_ordinary, guess, 0.0)
    half = ops.floor(guess / 2)  # in two steps, because 2**guess may overflow
    mantissa = x / 2**half / 2 ** (guess - half)
    carry = (is_ordinary & (ops.abs(mantissa) >= 1)).astype(x.dtype)
    return mantissa / (carry + 1), guess + carry


def nan_to_num(
    x: Variable, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None, name: Name = None
) -> Variable:
    """Replaces NaN and the infinities, the latter by default with the dtype's extremes."""
    if checked(x, "nan_to_num").dtype not in FLOATING:
        raise ArgumentTypeError(f"nan_to_num takes floating-point numbers, but got {x.spec}")
    largest = (2 - 2**-7) * 2.0**127 if x.dtype == VarType.BF16 else float(np.finfo(dtype_name(x.dtype)).max)
    bounds = where(x > 0, full_like(x, largest if posinf is None else posinf), -largest if neginf is None else neginf)
    return where(ops.isnan(x), nan, where(ops.isinf(x), bounds, x), name)


def gcd(x: Variable, y: Variable, name: Name = None) -> Variable:
    """Euclid's algorithm, on all pairs at once."""
    if not (is_integer(x) and is_integer(y)):
        raise ArgumentTypeError(f"gcd and lcm take integers, but got {x.spec} and {y.spec}")

    def step(larger: Variable, smaller: Variable) -> list[Variable]:
        is_done = smaller == 0
        return [where(is_done, larger, smaller), larger % where(is_done, 1, smaller)]

    return while_loop(lambda _, smaller: ops.any(smaller != 0), step, broadcast_together(ops.abs(x), ops.abs(y)))[0]


def lcm(x: Variable, y: Variable, name: Name = None) -> Variable:
    divisor = gcd(x, y)
    return ops.abs(x) // where(divisor == 0, 1, divisor) * ops.abs(y)


gcd_, lcm_, hypot_, ldexp_, i0_ = in_place(gcd), in_place(lcm), in_place(hypot), in_place(ldexp), in_place(i0)
multigammaln_, nan_to_num_, polygamma_ = in_place(multigammaln), in_place(nan_to_num), in_place(polygamma)
