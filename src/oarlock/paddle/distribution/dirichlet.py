"""The Dirichlet distribution."""

from oarlock.frontend.layers.common import apply, without_gradient
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle.distribution._tensors import (
    Sizes,
    require_axes,
    sample_shape,
    sum_last,
    times_log,
    value_like,
)
from oarlock.paddle.distribution.distribution import Distribution
from oarlock.paddle.distribution.exponential_family import ExponentialFamily


class Dirichlet(ExponentialFamily):
    def __init__(self, concentration: Variable) -> None:
        require_axes("concentration", concentration, 1)
        self.concentration = concentration
        super().__init__(concentration.shape[:-1], concentration.shape[-1:])

    @property
    def mean(self) -> Variable:
        return self.concentration / sum_last(self.concentration, keep=True)

    @property
    def variance(self) -> Variable:
        mean = self.mean
        return mean * (1 - mean) / (sum_last(self.concentration, keep=True) + 1)

    def sample(self, shape: Sizes = ()) -> Variable:
        repeated = tensor.expand(self.concentration, sample_shape(shape, self.concentration))
        return without_gradient(apply("dirichlet", {"Alpha": repeated}))

    def log_prob(self, value: Variable) -> Variable:
        weighted = times_log(self.concentration - 1, value_like(value, self.concentration))
        return sum_last(weighted) - _log_beta(self.concentration)

    def entropy(self) -> Variable:
        return _log_beta(self.concentration) - sum_last((self.concentration - 1) * self._mean_log())

    def kl_divergence(self, other: Distribution) -> Variable:
        if not isinstance(other, Dirichlet):
            raise self._unlike(other)
        own, others = self.concentration, other.concentration
        return _log_beta(others) - _log_beta(own) + sum_last((own - others) * self._mean_log())

    def _mean_log(self) -> Variable:
        return tensor.digamma(self.concentration) - tensor.digamma(sum_last(self.concentration, keep=True))


def _log_beta(concentration: Variable) -> Variable:
    return sum_last(tensor.lgamma(concentration)) - tensor.lgamma(sum_last(concentration))
