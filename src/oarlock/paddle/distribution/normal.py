"""The normal distribution."""

import math
import numbers

from oarlock.ir.types import dtype_name
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle._arguments import Name
from oarlock.paddle.distribution._tensors import (
    Sizes,
    Value,
    normal_noise,
    parameters,
    scalar_or,
    value_like,
)
from oarlock.paddle.distribution.distribution import Distribution

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class Normal(Distribution):
    """Differs: numbers and tensors may be mixed as parameters, here and in `Uniform`, and `batch_shape` covers both."""

    def __init__(self, loc: Value, scale: Value, name: Name = None) -> None:
        self.name = name or "Normal"
        self.all_arg_is_float = isinstance(loc, numbers.Real) and isinstance(scale, numbers.Real)
        self.loc, self.scale = parameters(loc, scale)
        self.dtype = dtype_name(self.loc.dtype)
        super().__init__(tensor.broadcast_shape(self.loc.shape, self.scale.shape))

    @property
    def mean(self) -> Variable:
        return self.loc

    @property
    def variance(self) -> Variable:
        return tensor.square(self.scale)

    def sample(self, shape: Sizes = (), seed: int = 0) -> Variable:
        """As in Paddle, the parameters get gradients through it."""
        drawn = normal_noise(shape, self.loc + self.scale, seed) * self.scale + self.loc
        return tensor.reshape(drawn, scalar_or([*shape])) if self.all_arg_is_float else drawn

    def rsample(self, shape: Sizes = ()) -> Variable:
        return self.sample(shape)

    def entropy(self) -> Variable:
        return tensor.log(self.scale) + (0.5 + _LOG_ROOT_TWO_PI) + tensor.zeros_like(self.loc)

    def log_prob(self, value: Variable) -> Variable:
        deviations = (value_like(value, self.loc) - self.loc) / self.scale
        return -0.5 * tensor.square(deviations) - (tensor.log(self.scale) + _LOG_ROOT_TWO_PI)

    def kl_divergence(self, other: Distribution) -> Variable:
        if not isinstance(other, Normal):
            raise self._unlike(other)
        ratio, gap = tensor.square(self.scale / other.scale), tensor.square((self.loc - other.loc) / other.scale)
        return (ratio + gap - 1 - tensor.log(ratio)) / 2
