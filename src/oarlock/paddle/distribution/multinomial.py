"""The counts of each class in repeated draws."""

import math
import numbers

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle.distribution._tensors import (
    Sizes,
    detached,
    require_axes,
    sum_last,
    times_log,
    value_like,
)
from oarlock.paddle.distribution.categorical import Categorical
from oarlock.paddle.distribution.distribution import Distribution
from oarlock.paddle.nn import functional as F


class Multinomial(Distribution):
    total_count: int
    probs: Variable  # type: ignore[assignment]

    def __init__(self, total_count: int, probs: Variable) -> None:
        if not isinstance(total_count, numbers.Integral) or total_count < 1:
            raise ArgumentError(f"total_count must be a positive integer, but got {total_count!r}")
        require_axes("probs", probs, 1)
        self.total_count, self.probs = total_count, probs / sum_last(probs, keep=True)
        super().__init__(probs.shape[:-1], probs.shape[-1:])

    @property
    def mean(self) -> Variable:
        return self.total_count * self.probs

    @property
    def variance(self) -> Variable:
        return self.mean * (1 - self.probs)

    def sample(self, shape: Sizes = ()) -> Variable:
        drawn = Categorical(tensor.log(self.probs)).sample([self.total_count, *shape])
        return detached(tensor.cast(tensor.sum(F.one_hot(drawn, self.event_shape[0]), 0), self.probs.dtype))

    def log_prob(self, value: Variable) -> Variable:
        counts = value_like(value, self.probs)
        return _log_factorial(sum_last(counts)) + sum_last(times_log(counts, self.probs) - _log_factorial(counts))

    def entropy(self) -> Variable:
        """Each class's count is binomial, which gives the expected logarithm of its factorial."""
        total, chances = self.total_count, tensor.unsqueeze(self.probs, -1)
        counts = value_like(np.arange(total + 1), chances)
        log_ways = math.lgamma(total + 1) - _log_factorial(counts) - _log_factorial(total - counts)
        binomial = tensor.exp(log_ways + times_log(counts, chances) + times_log(total - counts, 1 - chances))
        per_class = sum_last(binomial * _log_factorial(counts)) - total * times_log(self.probs, self.probs)
        return sum_last(per_class) - math.lgamma(total + 1)


def _log_factorial(x: Variable) -> Variable:
    return tensor.lgamma(x + 1)
