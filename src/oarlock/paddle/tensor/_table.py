"""The tensor functions that are one operator each.

One line defines `paddle.f`, `paddle.tensor.f` and the method `Tensor.f`; `with_in_place` adds `f_`.
"""

from typing import TYPE_CHECKING

from oarlock.paddle._arguments import binary, reduction, unary, with_in_place

_NOT_ROWS = set(globals())

abs = unary("abs")
acos = unary("acos")
acosh = unary("acosh")
angle = unary("angle")
as_complex = unary("as_complex")
as_real = unary("as_real")
asin = unary("asin")
asinh = unary("asinh")
atan = unary("atan")
atanh = unary("atanh")
ceil, ceil_ = with_in_place(unary("ceil"))
conj = unary("conj")
cos = unary("cos")
cosh = unary("cosh")
digamma = unary("digamma")
erf = unary("erf")
erfinv = unary("erfinv")
exp, exp_ = with_in_place(unary("exp"))
expm1 = unary("expm1")
floor, floor_ = with_in_place(unary("floor"))
imag = unary("imag")
isfinite = unary("isfinite", "isfinite_v2")
isinf = unary("isinf", "isinf_v2")
isnan = unary("isnan", "isnan_v2")
lgamma = unary("lgamma")
log = unary("log")
log1p = unary("log1p")
log2 = unary("log2")
log10 = unary("log10")
real = unary("real")
reciprocal, reciprocal_ = with_in_place(unary("reciprocal"))
round, round_ = with_in_place(unary("round"))
rsqrt, rsqrt_ = with_in_place(unary("rsqrt"))
sgn = unary("sgn", "sign")
sign = unary("sign")
sin = unary("sin")
sinh = unary("sinh")
sqrt, sqrt_ = with_in_place(unary("sqrt"))
square = unary("square")
tan = unary("tan")
tanh, tanh_ = with_in_place(unary("tanh"))

add, add_ = with_in_place(binary("add", "elementwise_add"))
divide = binary("divide", "elementwise_div")
floor_divide = binary("floor_divide", "elementwise_floordiv")
fmax = binary("fmax", "elementwise_fmax")
fmin = binary("fmin", "elementwise_fmin")
heaviside = binary("heaviside", "elementwise_heaviside")
maximum = binary("maximum", "elementwise_max")
minimum = binary("minimum", "elementwise_min")
multiply = binary("multiply", "elementwise_mul")
mod = floor_mod = remainder = binary("remainder", "elementwise_mod")
subtract, subtract_ = with_in_place(binary("subtract", "elementwise_sub"))

equal_all = binary("equal_all")
greater_equal = binary("greater_equal")
greater_than = binary("greater_than")
less_equal = binary("less_equal")
less_than = binary("less_than")
not_equal = binary("not_equal")

all = reduction("all")
amax = reduction("amax")
amin = reduction("amin")
any = reduction("any")
max = reduction("max")
min = reduction("min")

if not TYPE_CHECKING:  # a type checker would take a computed `__all__` for an empty one
    __all__ = [name for name in globals() if name not in _NOT_ROWS and not name.startswith("_")]
