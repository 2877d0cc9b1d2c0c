"""What recordings cannot show: samples, programs, and the places where Paddle is wrong."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oarlock import paddle, settings
from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.paddle import distribution as D

T = paddle.to_tensor


@pytest.fixture
def as_2_6(fresh_state):
    settings.configure(release="2.6")


class Exponential(D.ExponentialFamily):
    _mean_carrier_measure = 0

    def __init__(self, rate):
        super().__init__(rate.shape)
        self.rate = rate

    @property
    def _natural_parameters(self):
        return (-self.rate,)

    def _log_normalizer(self, theta):
        return -paddle.log(-theta)


@pytest.mark.parametrize(
    "make",
    [
        lambda: D.Normal(1.0, 2.0),
        lambda: D.Uniform(1.0, 4.0),
        lambda: D.Beta(0.5, 2.0),
        lambda: D.Dirichlet(T([0.3, 1.0, 2.0])),
        lambda: D.Multinomial(4, T([[1.0, 3.0], [1.0, 1.0]])),
        lambda: D.Bernoulli(0.3),
        lambda: D.Geometric(0.4),
        lambda: D.Gumbel(1.0, 2.0),
        lambda: D.Laplace(1.0, 2.0),
        lambda: D.LogNormal(0.0, 0.3),
    ],
)
def test_samples_have_the_mean_variance_and_entropy(as_2_6, eager_mode, make):
    paddle.seed(1)
    drawn = (p := make()).sample([20_000])
    assert_allclose(drawn.numpy().mean(0), p.mean.numpy(), 0.06)
    assert_allclose(drawn.numpy().var(0), p.variance.numpy(), 0.08)
    assert_allclose(-p.log_prob(drawn).numpy().mean(0), p.entropy().numpy(), atol=0.06)


def test_a_subclass_gets_its_entropy_and_divergence_with_gradients(as_2_6, eager_mode):
    rate = T([2.0, 4.0], stop_gradient=False)
    entropy = Exponential(rate).entropy()
    entropy.sum().backward()
    assert_allclose(entropy.numpy(), 1 - np.log([2, 4]), 1e-5)
    assert_allclose(rate.grad.numpy(), [-1 / 2, -1 / 4], 1e-5)
    divergence = D.kl_divergence(Exponential(rate), Exponential(T([1.0, 1.0])))
    assert_allclose(divergence.numpy(), [math.log(each) + 1 / each - 1 for each in (2, 4)], 1e-5)


def test_the_nearest_registered_rule_gives_the_divergence(as_2_6, eager_mode):
    class Narrow(D.Normal):
        pass

    D.register_kl(Narrow, D.Distribution)(lambda p, q: "own")
    assert D.kl_divergence(Narrow(0, 1), D.Normal(0, 1)) == "own"
    assert float(D.kl_divergence(D.Normal(0, 1), Narrow(0, 1))) == 0
    with pytest.raises(UnsupportedError, match="from Normal to Uniform"):
        D.kl_divergence(D.Normal(0, 1), D.Uniform(0, 1))
    with pytest.raises(ArgumentError, match="from 0 to 1"):
        D.Bernoulli(1.5)


def test_one_scale_counts_for_each_element_of_an_event(as_2_6, eager_mode):
    base = D.Independent(D.Normal([0.0, 0.0, 0.0], 1.0), 1)
    x, stretched = T([1.0, 2.0, 3.0]), D.AffineTransform(T(0.0), T(2.0))(base)
    assert_allclose(stretched.log_prob(x).numpy(), D.Normal(0.0, 2.0).log_prob(x).numpy().sum(), 1e-6)


def test_a_masked_class_adds_nothing_to_the_entropy(as_2_4, eager_mode):
    assert_allclose(D.Categorical(T([0.0, -np.inf, 0.0])).entropy().numpy(), [math.log(2)], 1e-6)


@pytest.mark.parametrize("release", ["2.4", "2.6"])
def test_a_program_samples_a_batch_of_unknown_size(exe, release):
    settings.configure(release=release)
    x = paddle.static.data("x", [None, 3])
    families = D.Normal(x, x / 1000), D.Uniform(x, x + 0.01), D.Categorical(x * 50), D.Dirichlet(x), D.Beta(x, x)
    given = np.array([[1, 2, 3], [6, 5, 4]], "float32")
    normal, uniform, classes, shares, beta = exe.run(feed={"x": given}, fetch_list=[p.sample([4]) for p in families])
    assert_allclose([normal, uniform], np.broadcast_to(given, (2, 4, 2, 3)), atol=0.05)
    assert classes.tolist() == [[2, 0]] * 4
    assert_allclose(shares.sum(-1), np.ones((4, 2)), 1e-5)
    assert beta.shape == (4, 2, 3)


def test_the_divergence_of_counts_is_the_sum_that_defines_it(as_2_6, eager_mode):
    p, q = (chance * (1 - chance) ** np.arange(200) for chance in (0.3, 0.6))
    assert_allclose(float(D.kl_divergence(D.Geometric(0.3), D.Geometric(0.6))), p @ np.log(p / q), 1e-5)


@pytest.mark.parametrize("release", ["2.4", "2.6"])
def test_a_program_gives_the_values_and_gradients_of_dygraph_mode(exe, release):
    def total(x):
        families = [make(x) for make in (D.Dirichlet, D.Bernoulli, D.Geometric)] + [D.Multinomial(3, x)]
        families += [make(x / 2, x + 1) for make in (D.Normal, D.Uniform, D.Beta, D.Cauchy, D.Laplace, D.Gumbel)]
        return sum(p.log_prob(x * 0.9).sum() + p.entropy().sum() for p in families)

    settings.configure(release=release)
    given, x = np.array([[0.2, 0.3, 0.5], [0.6, 0.1, 0.3]], "float32"), paddle.static.data("x", [None, 3])
    x.stop_gradient = False
    value, gradient = exe.run(feed={"x": given}, fetch_list=[loss := total(x), *paddle.static.gradients(loss, x)])
    with paddle.fluid.dygraph.guard():
        (loss := total(x := T(given, stop_gradient=False))).backward()
        assert_allclose(value, loss.numpy(), 1e-5)
        assert_allclose(gradient, x.grad.numpy(), 1e-4)
