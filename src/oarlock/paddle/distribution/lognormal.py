"""The distribution whose logarithm is normal."""

from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle.distribution._tensors import (
    Value,
)
from oarlock.paddle.distribution.distribution import Distribution
from oarlock.paddle.distribution.normal import Normal
from oarlock.paddle.distribution.transform import ExpTransform
from oarlock.paddle.distribution.transformed_distribution import TransformedDistribution


class LogNormal(TransformedDistribution):
    def __init__(self, loc: Value, scale: Value) -> None:
        normal = Normal(loc, scale)
        self.loc, self.scale = normal.loc, normal.scale
        super().__init__(normal, [ExpTransform()])

    @property
    def mean(self) -> Variable:
        return tensor.exp(self.loc + tensor.square(self.scale) / 2)

    @property
    def variance(self) -> Variable:
        return tensor.square(self.mean) * tensor.expm1(tensor.square(self.scale))

    def entropy(self) -> Variable:
        return self.loc + self._base.entropy()

    def kl_divergence(self, other: Distribution) -> Variable:
        if not isinstance(other, LogNormal):
            raise self._unlike(other)
        return self._base.kl_divergence(other._base)
