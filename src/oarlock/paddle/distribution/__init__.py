"""`paddle.distribution`: probability distributions, their transforms and their divergences."""

from oarlock.paddle.distribution import constraint, transform, variable
from oarlock.paddle.distribution.bernoulli import Bernoulli
from oarlock.paddle.distribution.beta import Beta
from oarlock.paddle.distribution.categorical import Categorical
from oarlock.paddle.distribution.cauchy import Cauchy
from oarlock.paddle.distribution.dirichlet import Dirichlet
from oarlock.paddle.distribution.distribution import Distribution
from oarlock.paddle.distribution.exponential_family import ExponentialFamily
from oarlock.paddle.distribution.geometric import Geometric
from oarlock.paddle.distribution.gumbel import Gumbel
from oarlock.paddle.distribution.independent import Independent
from oarlock.paddle.distribution.kl import kl_divergence, register_kl
from oarlock.paddle.distribution.laplace import Laplace
from oarlock.paddle.distribution.lognormal import LogNormal
from oarlock.paddle.distribution.multinomial import Multinomial
from oarlock.paddle.distribution.normal import Normal
from oarlock.paddle.distribution.transform import *
from oarlock.paddle.distribution.transformed_distribution import TransformedDistribution
from oarlock.paddle.distribution.uniform import Uniform

__all__ = [
    "Bernoulli", "Beta", "Categorical", "Cauchy", "Dirichlet", "Distribution", "ExponentialFamily", "Geometric",
    "Gumbel", "Independent", "Laplace", "LogNormal", "Multinomial", "Normal", "TransformedDistribution", "Uniform",
    "kl_divergence", "register_kl",
]  # fmt: skip
__all__ += transform.__all__
