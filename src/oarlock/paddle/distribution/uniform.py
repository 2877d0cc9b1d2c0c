"""The uniform distribution."""

import numbers

from oarlock.ir.types import dtype_name
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle._arguments import Name
from oarlock.paddle.distribution._tensors import (
    Sizes,
    Value,
    detached,
    parameters,
    scalar_or,
    uniform_noise,
    value_like,
)
from oarlock.paddle.distribution.distribution import Distribution


class Uniform(Distribution):
    def __init__(self, low: Value, high: Value, name: Name = None) -> None:
        self.name = name or "Uniform"
        self.all_arg_is_float = isinstance(low, numbers.Real) and isinstance(high, numbers.Real)
        self.low, self.high = parameters(low, high)
        self.dtype = dtype_name(self.low.dtype)
        super().__init__(tensor.broadcast_shape(self.low.shape, self.high.shape))

    @property
    def mean(self) -> Variable:
        return (self.low + self.high) / 2

    @property
    def variance(self) -> Variable:
        return tensor.square(self.high - self.low) / 12

    def sample(self, shape: Sizes = (), seed: int = 0) -> Variable:
        width = self.high - self.low
        drawn = uniform_noise(shape, width, seed=seed) * width + self.low
        return tensor.reshape(drawn, scalar_or([*shape])) if self.all_arg_is_float else drawn

    def rsample(self, shape: Sizes = ()) -> Variable:
        return self.sample(shape)

    def entropy(self) -> Variable:
        return tensor.log(self.high - self.low)

    def log_prob(self, value: Variable) -> Variable:
        return tensor.log(self._inside(value)) - self.entropy()

    def prob(self, value: Variable) -> Variable:
        return self._inside(value) / (self.high - self.low)

    def kl_divergence(self, other: Distribution) -> Variable:
        if not isinstance(other, Uniform):
            raise self._unlike(other)
        covered = tensor.logical_and(other.low <= self.low, self.high <= other.high)
        return other.entropy() - self.entropy() - tensor.log(detached(tensor.cast(covered, self.dtype)))

    def _inside(self, value: Variable) -> Variable:
        """1 strictly between the bounds, and otherwise 0."""
        value = value_like(value, self.low)
        return detached(tensor.cast(tensor.logical_and(self.low < value, value < self.high), self.dtype))
