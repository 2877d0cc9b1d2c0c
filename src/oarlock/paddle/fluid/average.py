"""`fluid.average`."""

import numbers
from typing import Any, TypeAlias

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.ir.aliases import Number
from oarlock.runtime.fetches import OneNumber

__all__ = ["WeightedAverage"]

Quantity: TypeAlias = Number | np.ndarray


def checked_quantity(name: str, value: Quantity, single: bool = False) -> Any:
    """Checks that a value is a number or an array. An array of one element can then be formatted as a number."""
    if not isinstance(value, (numbers.Real, np.ndarray)) or (single and getattr(value, "size", 1) != 1):
        expected = "one number" if single else "a number or an array"
        raise ArgumentError(f"{name} must be {expected}, but got {getattr(value, 'shape', type(value).__name__)}")
    return value.view(OneNumber) if isinstance(value, np.ndarray) and value.size == 1 else value


class WeightedAverage:
    """A running weighted mean of numbers or arrays."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.numerator: Any = None
        self.denominator: Quantity | None = None

    def add(self, value: Quantity, weight: Quantity) -> None:
        value, weight = checked_quantity("value", value), checked_quantity("weight", weight, single=True)
        before = (0, 0) if self.numerator is None else (self.numerator, self.denominator)
        self.numerator, self.denominator = before[0] + value * weight, before[1] + weight

    def eval(self) -> Quantity:
        if self.numerator is None:
            raise ArgumentError("WeightedAverage has no data; call add first")
        return self.numerator / self.denominator
