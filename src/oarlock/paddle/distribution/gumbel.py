"""The Gumbel distribution."""

import math

import numpy as np

from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle.distribution._location_scale import LocationScale
from oarlock.paddle.distribution._tensors import (
    Sizes,
    Value,
    open_noise,
)


class Gumbel(LocationScale):
    @property
    def mean(self) -> Variable:
        return np.euler_gamma * self.scale + self.loc

    @property
    def variance(self) -> Variable:
        return tensor.square(math.pi * self.scale) / 6

    def rsample(self, shape: Sizes = ()) -> Variable:
        return self.loc - self.scale * tensor.log(-tensor.log(open_noise(shape, self.loc)))

    def log_prob(self, value: Value) -> Variable:
        deviations = self._standardized(value)
        return -(deviations + tensor.exp(-deviations) + tensor.log(self.scale))

    def cdf(self, value: Value) -> Variable:
        return tensor.exp(-tensor.exp(-self._standardized(value)))

    def entropy(self) -> Variable:
        return tensor.log(self.scale) + (1 + np.euler_gamma)
