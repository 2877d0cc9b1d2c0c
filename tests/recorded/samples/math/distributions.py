import numpy as np

from recorded.harness import Sample, constant, fixed, floats, positive, rand
from recorded.samples._operators import L, named

MEANS, SPREADS = rand(2, 3), positive(2, 3)


def normal(mean, spread, value):
    own, other = L.Normal(mean, spread), L.Normal([0.5, 0.0, -1.0], [2.0])
    return named(L.concat([own.log_prob(value), own.entropy(), own.kl_divergence(other)]))


def uniform(low, high, value):
    own = L.Uniform(low, high)
    return named(L.concat([own.log_prob(value), own.entropy()]))


def categorical(x, y):
    return named(L.concat([L.Categorical(x).entropy(), L.Categorical(x).kl_divergence(L.Categorical(y))]))


def multivariate(mean, scale, other_mean, other_scale):
    own = L.MultivariateNormalDiag(mean, scale)
    return named(L.concat([own.entropy(), own.kl_divergence(L.MultivariateNormalDiag(other_mean, other_scale))]))


def covariance(*variances):
    feed = fixed(np.diag(floats(*variances)))
    feed.constant = True
    return feed


def drawn(kind):
    return lambda a, b: named(kind(a, b).sample([2], seed=3))


SAMPLES = {
    "Normal": Sample(normal, MEANS, SPREADS, rand(2, 3, salt=1), smooth=False, declared=False),
    "Uniform": Sample(uniform, MEANS - 2, SPREADS + 1, constant(MEANS), declared=False),
    "Uniform outside": Sample(lambda x: named(L.Uniform([0.0] * 3, [2.0]).log_prob(x)), floats(-1, 1, 2), grad=False),
    "Categorical": Sample(categorical, MEANS * 3, SPREADS),
    "MultivariateNormalDiag": Sample(
        multivariate, fixed(rand(2)), covariance(0.4, 1.5), fixed(rand(2, salt=1)), covariance(2, 0.7)
    ),
    "Normal drawn": Sample(drawn(L.Normal), fixed(rand(2, 2)), fixed(positive(2, 2))),
    "Uniform drawn": Sample(drawn(L.Uniform), fixed(rand(2, 2) - 1), fixed(positive(2, 2))),
    "Normal of numbers drawn": Sample(lambda: named(L.Normal(1.0, 2.0).sample([2, 3], seed=3)), grad=False),
}
