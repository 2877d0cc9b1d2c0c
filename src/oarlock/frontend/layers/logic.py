"""Comparisons and Boolean operators."""

from typing import Protocol

from oarlock.frontend.layers.common import apply, named
from oarlock.ir.variable import Variable

__all__ = [
    "equal", "greater_equal", "greater_than", "less_equal", "less_than", "logical_and", "logical_not", "logical_or",
    "logical_xor", "not_equal",
]  # fmt: skip


class _Comparison(Protocol):
    def __call__(self, x: Variable, y: Variable, cond: Variable | None = None) -> Variable: ...


class _Connective(Protocol):
    def __call__(self, x: Variable, y: Variable, out: Variable | None = None, name: str | None = None) -> Variable: ...


def _comparison(op_type: str) -> _Comparison:
    def function(x: Variable, y: Variable, cond: Variable | None = None) -> Variable:
        return apply(op_type, {"X": x, "Y": y}, Out=cond)

    return named(op_type, function)


def _connective(op_type: str) -> _Connective:
    def function(x: Variable, y: Variable, out: Variable | None = None, name: str | None = None) -> Variable:
        return apply(op_type, {"X": x, "Y": y}, name=name, Out=out)

    return named(op_type, function)


equal = _comparison("equal")
not_equal = _comparison("not_equal")
less_equal = _comparison("less_equal")
greater_than = _comparison("greater_than")
greater_equal = _comparison("greater_equal")
logical_and = _connective("logical_and")
logical_or = _connective("logical_or")
logical_xor = _connective("logical_xor")


def less_than(x: Variable, y: Variable, force_cpu: bool | None = None, cond: Variable | None = None) -> Variable:
    return apply("less_than", {"X": x, "Y": y}, Out=cond)


def logical_not(x: Variable, out: Variable | None = None, name: str | None = None) -> Variable:
    return apply("logical_not", {"X": x}, name=name, Out=out)
