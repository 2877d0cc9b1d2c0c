"""`fluid.average`."""

import numbers
from typing import Any

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.runtime.fetches import OneNumber

__all__ = ["WeightedAverage"]


def quantity(name: str, value: Any, single: bool = False) -> Any:
    """Checks for a number or an array. An array of one number, and so each sum of such, can be formatted as one."""
    if not isinstance(value, (numbers.Real, np.ndarray)) or (single and getattr(value, "size", 1) != 1):
        expected = "one number" if single else "a number or an array"
        raise ArgumentError(f"{name} must be {expected}, but got {getattr(value, 'shape', type(value).__name__)}")
    return value.view(OneNumber) if isinstance(value, np.ndarray) and value.size == 1 else value


class WeightedAverage:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.numerator: Any = None
        self.denominator: Any = None

    def add(self, value: Any, weight: Any) -> None:
        value, weight = quantity("value", value), quantity("weight", weight, single=True)
        before = (0, 0) if self.numerator is None else (self.numerator, self.denominator)
        self.numerator, self.denominator = before[0] + value * weight, before[1] + weight

    def eval(self) -> Any:
        if self.numerator is None:
            raise ArgumentError("WeightedAverage has no data; call add first")
        return self.numerator / self.denominator
