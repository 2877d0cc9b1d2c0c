"""The Kullback-Leibler divergence, looked up by the classes of two distributions."""

import itertools
from collections.abc import Callable
from typing import TypeVar

from oarlock.errors import ArgumentTypeError, UnsupportedError
from oarlock.ir.variable import Variable
from oarlock.paddle.distribution.bernoulli import Bernoulli
from oarlock.paddle.distribution.beta import Beta
from oarlock.paddle.distribution.categorical import Categorical
from oarlock.paddle.distribution.cauchy import Cauchy
from oarlock.paddle.distribution.dirichlet import Dirichlet
from oarlock.paddle.distribution.distribution import Distribution
from oarlock.paddle.distribution.exponential_family import ExponentialFamily
from oarlock.paddle.distribution.geometric import Geometric
from oarlock.paddle.distribution.laplace import Laplace
from oarlock.paddle.distribution.lognormal import LogNormal
from oarlock.paddle.distribution.normal import Normal
from oarlock.paddle.distribution.uniform import Uniform

__all__ = ["kl_divergence", "register_kl"]

_Rule = TypeVar("_Rule", bound=Callable[..., Variable])

_WITH_METHOD = (
    Bernoulli,
    Beta,
    Categorical,
    Cauchy,
    Dirichlet,
    ExponentialFamily,
    Geometric,
    Laplace,
    LogNormal,
    Normal,
    Uniform,
)
_RULES: dict[tuple[type, type], Callable[..., Variable]] = {
    (family, family): lambda p, q: p.kl_divergence(q) for family in _WITH_METHOD
}


def register_kl(cls_p: type[Distribution], cls_q: type[Distribution]) -> Callable[[_Rule], _Rule]:
    """Decorates the function that gives the divergence for these classes and their subclasses."""
    if not (issubclass(cls_p, Distribution) and issubclass(cls_q, Distribution)):
        raise ArgumentTypeError("register_kl takes two subclasses of Distribution")

    def register(rule: _Rule) -> _Rule:
        _RULES[cls_p, cls_q] = rule
        return rule

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Variable:
    """KL(p || q), by the rule for the nearest class of `p`, and among those for the nearest of `q`."""
    for pair in itertools.product(type(p).__mro__, type(q).__mro__):
        if pair in _RULES:
            return _RULES[pair](p, q)
    raise UnsupportedError(
        f"no divergence is known from {type(p).__name__} to {type(q).__name__}", "register_kl adds one."
    )
