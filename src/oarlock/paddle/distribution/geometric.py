"""The number of failures before the first success."""

from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle.distribution._tensors import (
    Sizes,
    Value,
    detached,
    open_noise,
    parameters,
    require_all,
    times_log,
    value_like,
)
from oarlock.paddle.distribution.distribution import Distribution


class Geometric(Distribution):
    probs: Variable  # type: ignore[assignment]

    def __init__(self, probs: Value) -> None:
        (self.probs,) = parameters(probs)
        require_all(tensor.logical_and(self.probs > 0, self.probs <= 1), "probs must be above 0, and at most 1")
        super().__init__(self.probs.shape)

    @property
    def mean(self) -> Variable:
        return (1 - self.probs) / self.probs

    @property
    def variance(self) -> Variable:
        return self.mean / self.probs

    @property
    def stddev(self) -> Variable:
        return tensor.sqrt(self.variance)

    def log_prob(self, value: Value) -> Variable:
        return times_log(value_like(value, self.probs), 1 - self.probs) + tensor.log(self.probs)

    def log_pmf(self, k: Value) -> Variable:
        return self.log_prob(k)

    def pmf(self, k: Value) -> Variable:
        return tensor.exp(self.log_prob(k))

    def cdf(self, k: Value) -> Variable:
        return 1 - (1 - self.probs) ** (value_like(k, self.probs) + 1)

    def sample(self, shape: Sizes = ()) -> Variable:
        return detached(self.rsample(shape))

    def rsample(self, shape: Sizes = ()) -> Variable:
        return tensor.floor(tensor.log(open_noise(shape, self.probs)) / tensor.log1p(-self.probs))

    def entropy(self) -> Variable:
        return -self.log_prob(self.mean)

    def kl_divergence(self, other: Distribution) -> Variable:
        """Differs: Paddle gives the divergence of one trial, which is this times `probs`."""
        if not isinstance(other, Geometric):
            raise self._unlike(other)
        return self.log_prob(self.mean) - other.log_prob(self.mean)
