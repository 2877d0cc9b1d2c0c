"""The Cauchy distribution."""

import math

from oarlock.errors import ArgumentError
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle._arguments import Name
from oarlock.paddle.distribution._location_scale import LocationScale
from oarlock.paddle.distribution._tensors import (
    Sizes,
    Value,
    detached,
    uniform_noise,
)
from oarlock.paddle.distribution.distribution import Distribution


class Cauchy(LocationScale):
    @property
    def mean(self) -> Variable:
        raise ArgumentError("a Cauchy distribution has no mean")

    @property
    def variance(self) -> Variable:
        raise ArgumentError("a Cauchy distribution has no variance or standard deviation")

    def sample(self, shape: Sizes = (), name: Name = None) -> Variable:
        return detached(self.rsample(shape, name))

    def rsample(self, shape: Sizes = (), name: Name = None) -> Variable:
        return tensor.add(self.loc, self.scale * tensor.tan((uniform_noise(shape, self.loc) - 0.5) * math.pi), name)

    def log_prob(self, value: Value) -> Variable:
        return -tensor.log1p(tensor.square(self._standardized(value))) - tensor.log(math.pi * self.scale)

    def cdf(self, value: Value) -> Variable:
        return 0.5 + tensor.atan(self._standardized(value)) / math.pi

    def entropy(self) -> Variable:
        return tensor.log(4 * math.pi * self.scale)

    def kl_divergence(self, other: Distribution) -> Variable:
        if not isinstance(other, Cauchy):
            raise self._unlike(other)
        apart = tensor.square(self.scale + other.scale) + tensor.square(self.loc - other.loc)
        return tensor.log(apart / (4 * self.scale * other.scale))
