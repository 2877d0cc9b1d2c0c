"""The Laplace distribution."""

import math

import numpy as np

from oarlock.ir.types import dtype_name
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle.distribution._location_scale import LocationScale
from oarlock.paddle.distribution._tensors import (
    Sizes,
    Value,
    uniform_noise,
    value_like,
)
from oarlock.paddle.distribution.distribution import Distribution


class Laplace(LocationScale):
    @property
    def mean(self) -> Variable:
        return self.loc

    @property
    def variance(self) -> Variable:
        return 2 * tensor.square(self.scale)

    def rsample(self, shape: Sizes = ()) -> Variable:
        bound = 1 - float(np.finfo(dtype_name(self.loc.dtype)).eps) / 2
        return self._at_signed_mass(uniform_noise(shape, self.loc, -bound, bound))

    def log_prob(self, value: Value) -> Variable:
        return -tensor.abs(self._standardized(value)) - tensor.log(2 * self.scale)

    def cdf(self, value: Value) -> Variable:
        deviations = self._standardized(value)
        return (1 - tensor.sign(deviations) * tensor.expm1(-tensor.abs(deviations))) / 2

    def icdf(self, value: Value) -> Variable:
        return self._at_signed_mass(2 * value_like(value, self.loc) - 1)

    def entropy(self) -> Variable:
        return tensor.log(2 * math.e * self.scale)

    def kl_divergence(self, other: Distribution) -> Variable:
        if not isinstance(other, Laplace):
            raise self._unlike(other)
        gap = tensor.abs(self.loc - other.loc)
        mean_distance = gap + self.scale * tensor.exp(-gap / self.scale)
        return mean_distance / other.scale + tensor.log(2 * other.scale) - self.entropy()

    def _at_signed_mass(self, mass: Variable) -> Variable:
        """The point, on the side that the sign gives, within whose distance from the middle that much mass lies."""
        return self.loc - tensor.sign(mass) * tensor.log1p(-tensor.abs(mass)) * self.scale
