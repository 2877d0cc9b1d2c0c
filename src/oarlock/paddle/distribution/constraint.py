"""Tests of whether values lie in a set."""

import math

from oarlock.errors import UnsupportedError
from oarlock.ir.aliases import NumberOrTensor
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle.distribution._tensors import (
    sum_last,
)

_SUM_TOLERANCE = 1e-6


class Constraint:
    def __call__(self, value: Variable) -> Variable:
        raise UnsupportedError(f"{type(self).__name__} does not define __call__")


class Real(Constraint):
    def __call__(self, value: Variable) -> Variable:
        return tensor.logical_not(tensor.isnan(value))


class Range(Constraint):
    def __init__(self, lower: NumberOrTensor, upper: NumberOrTensor) -> None:
        self._lower, self._upper = lower, upper

    def __call__(self, value: Variable) -> Variable:
        return tensor.logical_and(value >= self._lower, value <= self._upper)


class Positive(Range):
    def __init__(self) -> None:
        super().__init__(0, math.inf)


class Simplex(Constraint):
    def __call__(self, value: Variable) -> Variable:
        return tensor.logical_and(tensor.all(value >= 0, -1), tensor.abs(sum_last(value) - 1) < _SUM_TOLERANCE)


real, positive, simplex = Real(), Positive(), Simplex()
