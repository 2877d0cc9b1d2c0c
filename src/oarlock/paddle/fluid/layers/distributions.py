"""Probability distributions. Their parameters are all Variables, or all numbers, lists and arrays."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from oarlock.frontend.layers.matrices import eye
from oarlock.frontend.layers.tensors import assign, cast, zeros_like
from oarlock.ir.aliases import ArrayLike
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid.layers import nn

__all__ = ["Categorical", "MultivariateNormalDiag", "Normal", "Uniform"]

_LOG_TAU = math.log(math.tau)


class Distribution:
    def _parameters(self, *given: Variable | ArrayLike) -> Sequence[Variable]:
        """Converts numbers and arrays to float32 Variables of one broadcast shape. Variables are returned unchanged."""
        self._are_numbers = all(isinstance(each, (int, float)) for each in given)
        if not any(isinstance(each, Variable) for each in given):
            return [assign(each) for each in np.broadcast_arrays(*(np.array(x, "float32", ndmin=1) for x in given))]
        variables = [each for each in given if isinstance(each, Variable)]
        if len(variables) < len(given):
            raise ArgumentError(f"{type(self).__name__} takes all its parameters as Variables, or none")
        return variables

    def _sample_affine(
        self, noise: Callable[..., Variable], shape: Sequence[int], offset: Variable, spread: Variable, **attrs: object
    ) -> Variable:
        """Returns offset + spread * noise, with `shape` before the parameters' own axes."""
        like = offset + spread
        draws = noise(like, [*shape, *like.shape], dtype=like.dtype, output_dim_idx=len(shape), **attrs)
        draws.stop_gradient = True
        values = nn.elementwise_add(nn.elementwise_mul(draws, spread), offset)
        return nn.reshape(values, list(shape)) if self._are_numbers else values

    def _require_same_kind(self, other: object) -> None:
        if not isinstance(other, type(self)):
            raise ArgumentTypeError(
                f"kl_divergence needs another {type(self).__name__}, but got {type(other).__name__}"
            )

    def _unsupported(self, method: str) -> UnsupportedError:
        return UnsupportedError(f"{type(self).__name__} has no {method}, as in Paddle")

    def sample(self, *args: Any, **kwargs: Any) -> Variable:
        raise self._unsupported("sample")

    def entropy(self) -> Variable:
        raise self._unsupported("entropy")

    def kl_divergence(self, other: Any) -> Variable:
        raise self._unsupported("kl_divergence")

    def log_prob(self, value: Variable) -> Variable:
        raise self._unsupported("log_prob")


class Uniform(Distribution):
    """The uniform distribution on [low, high).

    Differs: `sample` stays within the bounds. Given numbers, Paddle 1.8 also drew as far below `low`.
    """

    def __init__(self, low: Variable | ArrayLike, high: Variable | ArrayLike) -> None:
        self.low, self.high = self._parameters(low, high)

    def sample(self, shape: Sequence[int], seed: int = 0) -> Variable:
        return self._sample_affine(
            nn.uniform_random_batch_size_like, shape, self.low, self.high - self.low, min=0.0, seed=seed
        )

    def log_prob(self, value: Variable) -> Variable:
        inside = cast(nn.less_than(self.low, value), value.dtype) * cast(nn.less_than(value, self.high), value.dtype)
        inside.stop_gradient = True
        return nn.log(inside) - self.entropy()

    def entropy(self) -> Variable:
        return nn.log(self.high - self.low)


class Normal(Distribution):
    """The normal distribution with mean `loc` and standard deviation `scale`."""

    def __init__(self, loc: Variable | ArrayLike, scale: Variable | ArrayLike) -> None:
        self.loc, self.scale = self._parameters(loc, scale)

    def sample(self, shape: Sequence[int], seed: int = 0) -> Variable:
        return self._sample_affine(nn.gaussian_random_batch_size_like, shape, self.loc, self.scale, seed=seed)

    def log_prob(self, value: Variable) -> Variable:
        return (nn.square((value - self.loc) / self.scale) + _LOG_TAU) * -0.5 - nn.log(self.scale)

    def entropy(self) -> Variable:
        return nn.log(self.scale + zeros_like(self.loc)) + (1 + _LOG_TAU) / 2

    def kl_divergence(self, other: "Normal") -> Variable:
        self._require_same_kind(other)
        ratio, gap = nn.square(self.scale / other.scale), nn.square((self.loc - other.loc) / other.scale)
        return (ratio + gap - 1 - nn.log(ratio)) * 0.5


class Categorical(Distribution):
    """A categorical distribution over the last axis of the logits."""

    def __init__(self, logits: Variable | ArrayLike) -> None:
        (self.logits,) = self._parameters(logits)

    def _log_probs(self) -> Variable:
        shifted = self.logits - nn.reduce_max(self.logits, -1, keep_dim=True)
        return shifted - nn.log(nn.reduce_sum(nn.exp(shifted), -1, keep_dim=True))

    def entropy(self) -> Variable:
        own = self._log_probs()
        return nn.reduce_sum(nn.exp(own) * own, -1, keep_dim=True) * -1

    def kl_divergence(self, other: "Categorical") -> Variable:
        self._require_same_kind(other)
        own = self._log_probs()
        return nn.reduce_sum(nn.exp(own) * (own - other._log_probs()), -1, keep_dim=True)


class MultivariateNormalDiag(Distribution):
    """A multivariate normal distribution with mean `loc` and the diagonal covariance matrix `scale`.

    Differs: only the diagonal of `scale` is read, so the rest gets no gradient. Paddle needs the rest to be 0.
    """

    def __init__(self, loc: Variable | ArrayLike, scale: Variable | ArrayLike) -> None:
        (self.loc,), (self.scale,) = self._parameters(loc), self._parameters(scale)
        if len(self.scale.shape) != 2 or not self.scale.shape[0] == self.scale.shape[1] > 0:
            raise ArgumentError(f"scale must be a square matrix of known size, but is {self.scale.spec}")

    def _variances(self) -> Variable:
        return nn.reduce_sum(self.scale * eye(self.scale.shape[0], dtype=self.scale.dtype), 1)

    def entropy(self) -> Variable:
        return nn.reduce_sum(nn.log(self._variances()) + (1 + _LOG_TAU)) * 0.5

    def kl_divergence(self, other: "MultivariateNormalDiag") -> Variable:
        self._require_same_kind(other)
        theirs = other._variances()
        ratio = self._variances() / theirs
        return nn.reduce_sum(nn.square(other.loc - self.loc) / theirs + ratio - 1 - nn.log(ratio), -1) * 0.5
