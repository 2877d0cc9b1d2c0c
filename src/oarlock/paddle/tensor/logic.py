"""Comparisons, and operators on truth values and on bits."""

from typing import Protocol

from oarlock.frontend import layers
from oarlock.frontend.layers.common import apply, named
from oarlock.ir.aliases import NumberOrTensor
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import Name, checked, in_place, tensor_of
from oarlock.paddle.tensor._table import (
    equal_all,
    greater_equal,
    greater_equal_,
    greater_than,
    greater_than_,
    less_equal,
    less_equal_,
    less_than,
    less_than_,
    not_equal,
    not_equal_,
)

__all__ = [
    "allclose", "bitwise_and", "bitwise_and_", "bitwise_not", "bitwise_not_", "bitwise_or", "bitwise_or_",
    "bitwise_xor", "bitwise_xor_", "equal", "equal_", "equal_all", "greater_equal", "greater_equal_", "greater_than",
    "greater_than_", "is_empty", "is_tensor", "isclose", "less_equal", "less_equal_", "less_than", "less_than_",
    "logical_and", "logical_and_", "logical_not", "logical_not_", "logical_or", "logical_or_", "logical_xor",
    "logical_xor_", "not_equal", "not_equal_",
]  # fmt: skip


def equal(x: Variable, y: NumberOrTensor, name: Name = None) -> Variable:
    return apply("equal", {"X": x, "Y": y if isinstance(y, Variable) else tensor_of(y, checked(x, "equal").dtype)})


class _Logical(Protocol):
    def __call__(self, x: Variable, y: Variable, out: Variable | None = None, name: Name = None) -> Variable: ...


def _logical(op_type: str) -> _Logical:
    def function(x: Variable, y: Variable, out: Variable | None = None, name: Name = None) -> Variable:
        return apply(op_type, {"X": x, "Y": y}, name=name, Out=out)

    return named(op_type, function)


logical_and, logical_or, logical_xor = map(_logical, ("logical_and", "logical_or", "logical_xor"))
bitwise_and, bitwise_or, bitwise_xor = map(_logical, ("bitwise_and", "bitwise_or", "bitwise_xor"))


def logical_not(x: Variable, out: Variable | None = None, name: Name = None) -> Variable:
    return apply("logical_not", {"X": x}, name=name, Out=out)


def bitwise_not(x: Variable, out: Variable | None = None, name: Name = None) -> Variable:
    return apply("bitwise_not", {"X": x}, name=name, Out=out)


def isclose(
    x: Variable, y: Variable, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False, name: Name = None
) -> Variable:
    attrs = {"rtol": str(rtol), "atol": str(atol), "equal_nan": equal_nan}
    return apply("isclose", {"Input": x, "Other": y}, attrs, name)


def allclose(
    x: Variable, y: Variable, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False, name: Name = None
) -> Variable:
    return layers.reduce_all(isclose(x, y, rtol, atol, equal_nan), name=name)


def is_empty(x: Variable, name: Name = None) -> Variable:
    return apply("is_empty", {"X": x}, name=name)


def is_tensor(x: object) -> bool:
    return isinstance(x, Variable)


equal_, logical_not_, bitwise_not_ = in_place(equal), in_place(logical_not), in_place(bitwise_not)
logical_and_, logical_or_, logical_xor_ = map(in_place, (logical_and, logical_or, logical_xor))
bitwise_and_, bitwise_or_, bitwise_xor_ = map(in_place, (bitwise_and, bitwise_or, bitwise_xor))
