"""rrelu's random slopes. Its fixed ones are among the recorded samples."""

import numpy as np
from numpy.testing import assert_allclose

from oarlock.paddle import fluid, nn

NEGATIVE = -np.ones((1, 50), "float32")


def test_the_gradient_is_the_slope_that_was_drawn():
    with fluid.dygraph.guard():
        x = fluid.dygraph.to_variable(NEGATIVE)
        x.stop_gradient = False
        out = nn.functional.rrelu(x)
        out.backward()
        assert x.gradient().std() > 0.01
        assert_allclose(x.gradient(), -out.numpy())


def test_a_program_draws_slopes_and_its_clone_for_testing_takes_their_mean(exe, mode):
    x = fluid.layers.data("x", [50], stop_gradient=False)
    out, feed = nn.RReLU(0.2, 0.4)(x), {"x": NEGATIVE}
    testing = fluid.default_main_program().clone(for_test=True)
    values, slopes = exe.run(feed=feed, fetch_list=[out, *fluid.gradients(out, x)])
    assert slopes.std() > 0.01
    assert_allclose(slopes, -values)
    assert_allclose(exe.run(testing, feed, [out])[0], 0.3 * NEGATIVE, 1e-6)
