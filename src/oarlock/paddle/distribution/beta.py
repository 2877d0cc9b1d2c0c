"""The beta distribution, as the first share of a Dirichlet with two."""

from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle.distribution._tensors import (
    Sizes,
    Value,
    broadcast,
    value_like,
)
from oarlock.paddle.distribution.dirichlet import Dirichlet
from oarlock.paddle.distribution.distribution import Distribution
from oarlock.paddle.distribution.exponential_family import ExponentialFamily


class Beta(ExponentialFamily):
    def __init__(self, alpha: Value, beta: Value) -> None:
        self.alpha, self.beta = broadcast(alpha, beta)
        self._dirichlet = Dirichlet(tensor.stack([self.alpha, self.beta], -1))
        super().__init__(self.alpha.shape)

    @property
    def mean(self) -> Variable:
        return self._dirichlet.mean[..., 0]

    @property
    def variance(self) -> Variable:
        return self._dirichlet.variance[..., 0]

    def sample(self, shape: Sizes = ()) -> Variable:
        """As in Paddle, a last axis of size 1 is dropped."""
        drawn = self._dirichlet.sample(shape)[..., 0]
        return tensor.squeeze(drawn, -1) if drawn.spec.shape[-1:] == (1,) else drawn

    def log_prob(self, value: Variable) -> Variable:
        value = value_like(value, self.alpha)
        return self._dirichlet.log_prob(tensor.stack([value, 1 - value], -1))

    def entropy(self) -> Variable:
        return self._dirichlet.entropy()

    def kl_divergence(self, other: Distribution) -> Variable:
        if not isinstance(other, Beta):
            raise self._unlike(other)
        return self._dirichlet.kl_divergence(other._dirichlet)
