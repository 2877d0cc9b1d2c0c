"""The tensor functions that are one operator each.

One line defines `paddle.f`, `paddle.tensor.f` and the method `Tensor.f`; `with_in_place` adds `f_`.
"""

from typing import TYPE_CHECKING

from oarlock.paddle._arguments import binary, reduction, unary, with_in_place

_NOT_ROWS = set(globals())

abs, abs_ = with_in_place(unary("abs"))
acos, acos_ = with_in_place(unary("acos"))
acosh, acosh_ = with_in_place(unary("acosh"))
angle = unary("angle")
as_complex = unary("as_complex")
as_real = unary("as_real")
asin, asin_ = with_in_place(unary("asin"))
asinh, asinh_ = with_in_place(unary("asinh"))
atan, atan_ = with_in_place(unary("atan"))
atanh, atanh_ = with_in_place(unary("atanh"))
ceil, ceil_ = with_in_place(unary("ceil"))
conj = unary("conj")
cos, cos_ = with_in_place(unary("cos"))
cosh, cosh_ = with_in_place(unary("cosh"))
digamma, digamma_ = with_in_place(unary("digamma"))
erf, erf_ = with_in_place(unary("erf"))
erfinv, erfinv_ = with_in_place(unary("erfinv"))
exp, exp_ = with_in_place(unary("exp"))
expm1, expm1_ = with_in_place(unary("expm1"))
floor, floor_ = with_in_place(unary("floor"))
imag = unary("imag")
isfinite = unary("isfinite", "isfinite_v2")
isinf = unary("isinf", "isinf_v2")
isnan = unary("isnan", "isnan_v2")
lgamma, lgamma_ = with_in_place(unary("lgamma"))
log, log_ = with_in_place(unary("log"))
log1p, log1p_ = with_in_place(unary("log1p"))
log2, log2_ = with_in_place(unary("log2"))
log10, log10_ = with_in_place(unary("log10"))
real = unary("real")
reciprocal, reciprocal_ = with_in_place(unary("reciprocal"))
round, round_ = with_in_place(unary("round"))
rsqrt, rsqrt_ = with_in_place(unary("rsqrt"))
sgn = unary("sgn", "sign")
sign = unary("sign")
sin, sin_ = with_in_place(unary("sin"))
sinh, sinh_ = with_in_place(unary("sinh"))
sqrt, sqrt_ = with_in_place(unary("sqrt"))
square, square_ = with_in_place(unary("square"))
tan, tan_ = with_in_place(unary("tan"))
tanh, tanh_ = with_in_place(unary("tanh"))

add, add_ = with_in_place(binary("add", "elementwise_add"))
divide, divide_ = with_in_place(binary("divide", "elementwise_div"))
floor_divide, floor_divide_ = with_in_place(binary("floor_divide", "elementwise_floordiv"))
fmax = binary("fmax", "elementwise_fmax")
fmin = binary("fmin", "elementwise_fmin")
heaviside = binary("heaviside", "elementwise_heaviside")
maximum = binary("maximum", "elementwise_max")
minimum = binary("minimum", "elementwise_min")
multiply, multiply_ = with_in_place(binary("multiply", "elementwise_mul"))
remainder, remainder_ = mod, mod_ = floor_mod, floor_mod_ = with_in_place(binary("remainder", "elementwise_mod"))
subtract, subtract_ = with_in_place(binary("subtract", "elementwise_sub"))

equal_all = binary("equal_all")
greater_equal, greater_equal_ = with_in_place(binary("greater_equal"))
greater_than, greater_than_ = with_in_place(binary("greater_than"))
less_equal, less_equal_ = with_in_place(binary("less_equal"))
less_than, less_than_ = with_in_place(binary("less_than"))
not_equal, not_equal_ = with_in_place(binary("not_equal"))

all = reduction("all")
amax = reduction("amax")
amin = reduction("amin")
any = reduction("any")
max = reduction("max")
min = reduction("min")

if not TYPE_CHECKING:  # a type checker would take a computed `__all__` for an empty one
    __all__ = [name for name in globals() if name not in _NOT_ROWS and not name.startswith("_")]
