import pytest
from recorded.averages import averaged
from recorded.compare import assert_same
from recorded.harness import expected_of

from oarlock import settings
from oarlock.errors import DygraphModeError, RunError
from oarlock.paddle import fluid
from oarlock.paddle.fluid import dygraph, layers, optimizer


@pytest.mark.parametrize("release", ["1.6", "1.8", "2.4"])  # 2.6 has no fluid.optimizer
@pytest.mark.parametrize("kind", ["mean", "ema"])
def test_an_average_is_applied_and_restored(kind, release, mode):
    """1.x's `apply` spoils a moving average, so every release is held to 2.4's."""
    settings.configure(release=release)
    recorded = expected_of("averages")[f"{kind} {release if kind == 'mean' else '2.4'}"]
    for got, expected in zip(averaged(kind), recorded, strict=True):
        assert_same("w", got, expected, 2e-5)


def test_dgc_is_momentum(exe):
    weight = layers.create_parameter([1], "float32", default_initializer=fluid.initializer.Constant(1.0))
    optimizer.DGCMomentumOptimizer(0.1, 0.5, 0).minimize(layers.mean(weight))
    exe.run(fluid.default_startup_program())
    assert [exe.run(fetch_list=[weight])[0].item() for _ in range(2)] == pytest.approx([0.9, 0.75])


def test_averages_refuse_what_they_cannot_do(exe):
    layers.create_parameter([1], "float32")
    with pytest.raises(RunError, match="apply has not run"):
        optimizer.ExponentialMovingAverage().restore(exe)
    with dygraph.guard(), pytest.raises(DygraphModeError, match="ModelAverage"):
        optimizer.ModelAverage(0.1)
