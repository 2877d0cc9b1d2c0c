"""A fused layer gives what its operators give."""

import numpy as np
import pytest
from recorded.eager import tensor
from recorded.harness import rand

from oarlock import errors
from oarlock.paddle import fluid

D, L = fluid.dygraph, fluid.layers


@pytest.mark.parametrize("act", [None, "relu", "tanh", "sigmoid"])
@pytest.mark.parametrize("shape", [(4, 3), (2, 4, 3), (0, 3)])
def test_linear_to_the_second_order(act, shape):
    def separately(x):
        out = L.mul(x, layer.weight, len(shape) - 1) + layer.bias
        return getattr(L, act)(out) if act else out

    def observed(forward):
        (x := D.to_variable(rand(*shape))).stop_gradient = False
        out, inputs = forward(x), [x, *layer.parameters()]
        slopes = D.grad(L.square(out), inputs, create_graph=True)
        L.sums([L.reduce_sum(L.square(each)) for each in slopes]).backward()
        return [out.numpy(), *(each.numpy() for each in slopes), *(each.gradient() for each in inputs)]

    with D.guard():
        layer = D.Linear(3, 5, bias_attr=fluid.initializer.Uniform(), act=act)
        assert layer(tensor([1, 2, 3])).origin.recipe.definition.type == "linear"
        for fused, expected in zip(observed(layer), observed(separately)):
            np.testing.assert_allclose(fused, expected, 1e-4, 1e-5)


def test_its_errors_name_paddles_operators():
    with D.guard(), pytest.raises(errors.ArgumentError, match="mul: each row of X has 2 values, but Y expects 3"):
        D.Linear(3, 5)(tensor([1, 2]))
