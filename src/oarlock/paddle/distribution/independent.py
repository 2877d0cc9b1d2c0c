"""Taking the last axes of a batch for parts of one event."""

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.variable import Variable
from oarlock.paddle.distribution._tensors import (
    Sizes,
    sum_last,
)
from oarlock.paddle.distribution.distribution import Distribution


class Independent(Distribution):
    def __init__(self, base: Distribution, reinterpreted_batch_rank: int) -> None:
        if not isinstance(base, Distribution):
            raise ArgumentTypeError(f"base must be a Distribution, but is {type(base).__name__}")
        batch, count = base.batch_shape, reinterpreted_batch_rank
        if not 0 < count <= len(batch):
            raise ArgumentError(f"reinterpreted_batch_rank must be from 1 to {len(batch)}, but got {count}")
        self._base, self._reinterpreted_batch_rank = base, count
        super().__init__(batch[:-count], batch[-count:] + base.event_shape)

    @property
    def mean(self) -> Variable:
        return self._base.mean

    @property
    def variance(self) -> Variable:
        return self._base.variance

    def sample(self, shape: Sizes = ()) -> Variable:
        return self._base.sample(shape)

    def rsample(self, shape: Sizes = ()) -> Variable:
        return self._base.rsample(shape)

    def log_prob(self, value: Variable) -> Variable:
        return sum_last(self._base.log_prob(value), self._reinterpreted_batch_rank)

    def entropy(self) -> Variable:
        return sum_last(self._base.entropy(), self._reinterpreted_batch_rank)
