"""Distributions whose entropy and divergence follow from the gradient of one function."""

from collections.abc import Sequence

from oarlock.errors import UnsupportedError
from oarlock.frontend.backward import gradients
from oarlock.frontend.dygraph.base import grad
from oarlock.frontend.mode import in_dygraph_mode
from oarlock.ir.aliases import NumberOrTensor
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle.distribution._tensors import (
    sum_last,
)
from oarlock.paddle.distribution.distribution import Distribution


class ExponentialFamily(Distribution):
    """The density is exp(<t(x), theta> - F(theta) + k(x)).

    A subclass gives theta as `_natural_parameters`, F as `_log_normalizer` and the mean of k as
    `_mean_carrier_measure`.

    Differs: the parameters get gradients from the entropy and the divergence.
    """

    @property
    def _natural_parameters(self) -> Sequence[Variable]:
        raise self._lacks("_natural_parameters")

    @property
    def _mean_carrier_measure(self) -> NumberOrTensor:
        raise self._lacks("_mean_carrier_measure")

    def _log_normalizer(self, *natural: Variable) -> Variable:
        raise self._lacks("_log_normalizer")

    def entropy(self) -> Variable:
        return (
            self._tangent([tensor.zeros_like(each) for each in self._natural_parameters]) - self._mean_carrier_measure
        )

    def kl_divergence(self, other: Distribution) -> Variable:
        if type(other) is not type(self):
            raise UnsupportedError(f"no divergence is known from {type(self).__name__} to {type(other).__name__}")
        return other._log_normalizer(*other._natural_parameters) - self._tangent(other._natural_parameters)

    def _tangent(self, at: Sequence[Variable]) -> Variable:
        """The plane that touches F at this distribution's parameters, evaluated at others."""
        natural = [tensor.assign(each) for each in self._natural_parameters]
        for each in natural:
            each.stop_gradient = False
        height = self._log_normalizer(*natural)
        total = tensor.sum(height)
        slopes = grad(total, natural, create_graph=True) if in_dygraph_mode() else gradients(total, natural)
        for start, end, slope in zip(natural, at, slopes, strict=True):
            height = height + sum_last((end - start) * slope, len(self.event_shape))
        return height
