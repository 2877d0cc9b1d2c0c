"""The distribution of one trial that gives 0 or 1."""

import numpy as np

from oarlock.ir.types import dtype_name
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle._arguments import Name
from oarlock.paddle.distribution._tensors import (
    Sizes,
    Value,
    detached,
    open_noise,
    parameters,
    require_all,
    sample_shape,
    value_like,
)
from oarlock.paddle.distribution.distribution import Distribution
from oarlock.paddle.distribution.exponential_family import ExponentialFamily


class Bernoulli(ExponentialFamily):
    probs: Variable  # type: ignore[assignment]

    def __init__(self, probs: Value, name: Name = None) -> None:
        (given,) = parameters(probs)
        require_all(tensor.logical_and(given >= 0, given <= 1), "probs must be from 0 to 1")
        self.name, self.dtype = name or "Bernoulli", dtype_name(given.dtype)
        margin = float(np.finfo(self.dtype).eps)
        self.probs = tensor.clip(given, margin, 1 - margin)
        self.logits = _log_odds(self.probs)
        super().__init__(given.shape)

    @property
    def mean(self) -> Variable:
        return self.probs

    @property
    def variance(self) -> Variable:
        return self.probs * (1 - self.probs)

    def sample(self, shape: Sizes = ()) -> Variable:
        return detached(tensor.bernoulli(tensor.expand(self.probs, sample_shape(shape, self.probs))))

    def rsample(self, shape: Sizes = (), temperature: float = 1.0) -> Variable:
        """The logit of a relaxed trial, whose sigmoid nears 0 or 1 as the temperature falls."""
        return (_log_odds(open_noise(shape, self.probs)) + self.logits) / temperature

    def cdf(self, value: Variable) -> Variable:
        value = value_like(value, self.probs)
        return (1 - self.probs) * tensor.cast(value >= 0, self.dtype) + self.probs * tensor.cast(value >= 1, self.dtype)

    def log_prob(self, value: Variable) -> Variable:
        value = value_like(value, self.probs)
        return value * tensor.log(self.probs) + (1 - value) * tensor.log1p(-self.probs)

    def entropy(self) -> Variable:
        """Differs: its gradient is right, where Paddle's is 0."""
        return -self.log_prob(self.probs)

    def kl_divergence(self, other: Distribution) -> Variable:
        if not isinstance(other, Bernoulli):
            raise self._unlike(other)
        return self.log_prob(self.probs) - other.log_prob(self.probs)


def _log_odds(chance: Variable) -> Variable:
    return tensor.log(chance) - tensor.log1p(-chance)
