"""Classic division, and rounding."""

import decimal
import math
import operator
import sys
from typing import Any

_EXACT = decimal.Context(prec=decimal.MAX_PREC, rounding=decimal.ROUND_HALF_UP)


def _are_integers(left: object, right: object) -> bool:
    if isinstance(left, float) or isinstance(right, float):
        return False
    if isinstance(left, int) and isinstance(right, int):
        return True
    numpy = sys.modules.get("numpy")
    if numpy is None:
        return False
    arrays = (numpy.ndarray, numpy.generic)
    return any(isinstance(each, arrays) for each in (left, right)) and all(
        isinstance(each, int)
        or (isinstance(each, (*arrays, list, tuple, range)) and numpy.asarray(each).dtype.kind in "biu")
        for each in (left, right)
    )


def generator_sum(function: object) -> object:
    """The function to call on a generator: the builtin `sum` for NumPy's, which used to pass generators on to it."""
    return sum if function is getattr(sys.modules.get("numpy"), "sum", None) else function


def divide(left: Any, right: Any) -> object:
    if type(left) is int and type(right) is int:
        return left // right
    if hasattr(left, "__div__") and (quotient := left.__div__(right)) is not NotImplemented:
        return quotient
    if hasattr(right, "__rdiv__") and (quotient := right.__rdiv__(left)) is not NotImplemented:
        return quotient
    return left // right if _are_integers(left, right) else left / right


def divide_in_place(left: object, right: object) -> object:
    if hasattr(left, "__idiv__"):
        return left.__idiv__(right)
    if not hasattr(left, "__itruediv__"):
        return divide(left, right)
    return operator.ifloordiv(left, right) if _are_integers(left, right) else operator.itruediv(left, right)


class DivisionTarget:
    """Stands for `owner` in `owner.name /= x` and `owner[key] /= x`, so that each part is evaluated once."""

    def __init__(self, owner: object) -> None:
        object.__setattr__(self, "held", owner)

    def __getattribute__(self, name: str) -> object:
        return DivisionTarget(getattr(_held(self), name))

    def __getitem__(self, key: object) -> object:
        return DivisionTarget(_held(self)[key])

    def __itruediv__(self, divisor: object) -> object:
        return divide_in_place(_held(self), divisor)

    def __setattr__(self, name: str, quotient: object) -> None:
        setattr(_held(self), name, quotient)

    def __setitem__(self, key: object, quotient: object) -> None:
        _held(self)[key] = quotient


def _held(target: DivisionTarget) -> Any:
    return object.__getattribute__(target, "held")


def round_half_away(number: float, ndigits: int = 0) -> float:
    value = _real(number)
    if not math.isfinite(value):
        return value
    return float(_EXACT.quantize(decimal.Decimal(value), decimal.Decimal(f"1e{-operator.index(ndigits)}")))


def floor(number: float) -> float:
    value = _real(number)
    return math.copysign(math.floor(value), value) if math.isfinite(value) else value


def ceil(number: float) -> float:
    return -floor(-_real(number))


def _real(number: float) -> float:
    return math.ldexp(number, 0)  # unlike `float`, it refuses text
