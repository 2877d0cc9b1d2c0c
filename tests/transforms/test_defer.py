"""A weight's gradient is the same whether a loop multiplies at each step or for many steps at once."""

import numpy as np
import pytest
from recorded.harness import rand

from oarlock.paddle import fluid

L = fluid.layers
# name: (a step's product, the same in NumPy, whether it is deferred)
PRODUCTS = {
    "mul": (lambda x, w: L.mul(x, w, 2), lambda x, d: x.T @ d, True),
    "matmul": (L.matmul, lambda x, d: x.T @ d, True),
    "transposed": (lambda x, w: L.matmul(x, w, transpose_y=True), lambda x, d: d.T @ x, False),
    "scaled": (lambda x, w: L.matmul(x, w, alpha=3.0), lambda x, d: 3 * x.T @ d, False),
    "twice": (lambda x, w: L.matmul(x, w) + L.matmul(x, w), lambda x, d: 2 * x.T @ d, False),
}


@pytest.mark.parametrize(("length", "batch"), [(1, 1), (7, 3), (30, 20), (3, 300)])
@pytest.mark.parametrize("name", PRODUCTS)
def test_the_gradient_of_a_weight_that_every_step_multiplies_by(name, length, batch, exe):
    product, formula, is_deferred = PRODUCTS[name]
    x, d_out = fluid.data("x", [None, None, 2, 3]), fluid.data("d_out", [None, None, 2, 3])
    weight, rnn = L.create_parameter([3, 3], "float32"), L.StaticRNN()
    with rnn.step():
        rnn.step_output(product(rnn.step_input(x), weight))
    gradients = fluid.gradients(L.reduce_sum(rnn() * d_out), weight)
    exe.run(fluid.default_startup_program())

    feed = {"x": rand(length, batch, 2, 3), "d_out": rand(length, batch, 2, 3, salt=1)}
    expected = formula(*(each.reshape(-1, 3).astype("float64") for each in feed.values()))
    np.testing.assert_allclose(exe.run(feed=feed, fetch_list=gradients)[0], expected, rtol=1e-4, atol=1e-4)
    (plan,) = fluid.default_main_program().compiled.values()
    assert ("product_factors(" in plan.code.bodies[0].source) == is_deferred
