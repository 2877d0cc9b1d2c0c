"""The distribution over a finite set of classes."""

import math

from oarlock.ir.types import dtype_name
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle._arguments import Name, rank_of
from oarlock.paddle.distribution._tensors import (
    Sizes,
    Value,
    broadcast,
    parameters,
    require_axes,
    scalar_or,
    sizes_of,
    sum_last,
)
from oarlock.paddle.distribution.distribution import Distribution
from oarlock.paddle.nn import functional as F


class Categorical(Distribution):
    """As in Paddle, `logits` has two readings. `sample`, `entropy` and `kl_divergence` take its softmax, while `probs`
    and `log_prob` take it for weights, and divide by their sum.
    """

    def __init__(self, logits: Value, name: Name = None) -> None:
        self.name = name or "Categorical"
        (self.logits,) = parameters(logits)
        require_axes("logits", self.logits, 1)
        self.dtype = dtype_name(self.logits.dtype)
        self._prob = self.logits / sum_last(self.logits, keep=True)
        super().__init__(self.logits.shape[:-1])

    def sample(self, shape: Sizes = ()) -> Variable:
        *batch, classes = sizes_of(self.logits)
        rows = tensor.reshape(F.softmax(self.logits), [-1, classes])
        drawn = tensor.multinomial(rows, math.prod(shape), replacement=True)
        return tensor.reshape(tensor.transpose(drawn, [1, 0]), scalar_or([*shape, *batch]))

    def entropy(self) -> Variable:
        return -self._expected(F.log_softmax(self.logits), keep=False)

    def kl_divergence(self, other: Distribution) -> Variable:
        if not isinstance(other, Categorical):
            raise self._unlike(other)
        return self._expected(F.log_softmax(self.logits) - F.log_softmax(other.logits), keep=True)

    def prob(self, value: Variable) -> Variable:
        """Looks up the classes along the last axis of `value`. A vector of classes serves the whole batch."""
        require_axes("value", value, 0)
        if rank_of(self._prob) == 1:
            return tensor.reshape(tensor.gather(self._prob, tensor.reshape(value, [-1])), sizes_of(value))
        if rank_of(value) <= 1:
            value = tensor.reshape(value, [1] * (rank_of(self._prob) - 1) + [-1])
        return tensor.take_along_axis(self._prob, value, -1)

    def log_prob(self, value: Variable) -> Variable:
        return tensor.log(self.prob(value))

    def _expected(self, values: Variable, *, keep: bool) -> Variable:
        """A class that cannot occur adds nothing, though its value may be infinite."""
        chances, values = broadcast(F.softmax(self.logits), values)
        return sum_last(chances * tensor.where(chances == 0, tensor.zeros_like(values), values), keep=keep)
