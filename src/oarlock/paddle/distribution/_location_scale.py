"""What the distributions that shift and stretch a standard one share."""

from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle._arguments import Name
from oarlock.paddle.distribution._tensors import Sizes, Value, broadcast, detached, value_like
from oarlock.paddle.distribution.distribution import Distribution


class LocationScale(Distribution):
    def __init__(self, loc: Value, scale: Value, name: Name = None) -> None:
        self.name = name or type(self).__name__
        self.loc, self.scale = broadcast(loc, scale)
        super().__init__(self.loc.shape)

    @property
    def stddev(self) -> Variable:
        return tensor.sqrt(self.variance)

    def sample(self, shape: Sizes = ()) -> Variable:

        return detached(self.rsample(shape))

    def _standardized(self, value: Value) -> Variable:
        return (value_like(value, self.loc) - self.loc) / self.scale
