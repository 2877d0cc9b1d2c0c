"""A composite gives what its operators give, to the second derivative."""

import numpy as np
import pytest
from recorded.eager import tensor
from recorded.harness import rand

from oarlock import errors, paddle
from oarlock.eager import composites
from oarlock.ir import dispatch
from oarlock.paddle import fluid

pytestmark = pytest.mark.usefixtures("eager_mode")
D, L = fluid.dygraph, fluid.layers
ACTIVATIONS = pytest.mark.parametrize("act", [None, "relu", "tanh", "sigmoid", "softsign"])


def assert_fused_like_expanded(op_type, function, *arrays):
    def observed():
        inputs = [D.to_variable(array) for array in arrays]
        for each in inputs:
            each.stop_gradient = False
        outputs = function(*inputs)
        types = {outputs[0].origin.plan.definition.type, outputs[0].origin.sources[0][1] and "earlier"}
        slopes = D.grad([L.square(out) for out in outputs], inputs, create_graph=True)
        L.sums([L.reduce_sum(L.square(each)) for each in slopes]).backward()
        return types, [*map(np.array, (*outputs, *slopes)), *(each.gradient() for each in inputs)]

    types, fused = observed()
    assert types in ({op_type, None}, {"softsign", "earlier"})
    dispatch.intercept("a test", True)
    try:
        types, expanded = observed()
    finally:
        dispatch.intercept("a test", False)
    assert op_type not in types
    for found, expected in zip(fused, expanded, strict=True):
        np.testing.assert_allclose(found, expected, 2e-4, 2e-5 * np.abs(expected).max(initial=1))


@ACTIVATIONS
@pytest.mark.parametrize("shape", [(4, 3), (9, 3), (2, 4, 3), (0, 3)])
@pytest.mark.parametrize("bias", [[rand(5)], []], ids=["bias", "no bias"])
def test_linear(act, shape, bias):
    def linear(x, weight, bias=None):
        return [composites.linear(x, weight, bias, "linear", act)]

    assert_fused_like_expanded("linear", linear, rand(*shape), rand(3, 5), *bias)


@ACTIVATIONS
@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
@pytest.mark.parametrize(("op_type", "groups"), [("conv2d", 1), ("depthwise_conv2d", 4)])
def test_conv_bias(act, data_format, op_type, groups):
    def convolve(x, weight, bias):
        attrs = {"strides": [2, 1], "paddings": [1, 0, 1, 1], "groups": groups, "data_format": data_format}
        return [composites.conv_bias(op_type, x, weight, bias, attrs, "conv", act)]

    assert_fused_like_expanded("conv_bias", convolve, rand(2, 4, 5, 4), rand(8, 4 // groups, 3, 3), rand(8))


@pytest.mark.parametrize("mask", [[], [rand(2, 1, 1, 6)], [rand(5, 6)]], ids=["none", "padding", "square"])
@pytest.mark.parametrize("used", [slice(0, 1), slice(1, 2), slice(0, 2)], ids=["output", "weights", "both"])
def test_attention(mask, used):
    def attend(q, k, v, mask=None):
        out, weights = composites.attention(q, k, v, 0.7, mask)
        return [out, weights][used] + [v * v] * (used.start == 1)

    assert_fused_like_expanded("attention", attend, rand(2, 3, 5, 4), rand(2, 3, 6, 4), rand(2, 3, 6, 2), *mask)


def test_a_loss_on_the_attention_weights_gives_the_values_no_gradient(as_2_4):
    layer = paddle.nn.MultiHeadAttention(4, 2, need_weights=True)
    layer(D.to_variable(rand(2, 3, 4)))[1].square().sum().backward()
    assert layer.q_proj.weight.grad is not None
    assert layer.v_proj.weight.grad is None


def test_both_apis_run_them(as_2_4):
    nn, rows, images = paddle.nn, D.to_variable(rand(2, 3, 4)), D.to_variable(rand(1, 2, 3, 3))
    results = [
        *(layer(rows) for layer in (D.Linear(4, 2, act="relu"), nn.Linear(4, 2))),
        *(layer(images) for layer in (D.Conv2D(2, 2, 1, act="relu"), nn.Conv2D(2, 2, 1))),
        fluid.nets.scaled_dot_product_attention(*[nn.Linear(4, 2)(rows)] * 3),
        nn.MultiHeadAttention(4, 2, need_weights=True)(rows)[1],
    ]
    types = [each.origin.plan.definition.type for each in results]
    assert types == ["linear"] * 2 + ["conv_bias"] * 2 + ["attention"] * 2


@pytest.mark.parametrize("activation", ["ReLU", "Sigmoid", "Tanh"])
@pytest.mark.parametrize("watcher", [None, "hook", "forward"])
def test_sequential_fuses_an_activation_unless_something_watches(as_2_4, activation, watcher):
    first, second, seen = paddle.nn.Linear(3, 4), getattr(paddle.nn, activation)(), []
    model, x = paddle.nn.Sequential(first, second), D.to_variable(rand(9, 3))
    expected = second(first(x)).numpy()
    if watcher == "hook":
        first.register_forward_post_hook(lambda *given: seen.append(given[2]))
    elif watcher:
        second.forward = lambda y: seen.append(y) or type(second).forward(second, y)
    out = model(x)
    np.testing.assert_allclose(out.numpy(), expected, 1e-6)
    assert (out.origin.plan.definition.type, len(seen)) == ((activation.lower(), 1) if watcher else ("linear", 0))


def test_errors_name_paddles_operators():
    with pytest.raises(errors.ArgumentError, match="mul: each row of X has 2 values, but Y expects 3"):
        D.Linear(3, 5)(tensor([1, 2]))
    with pytest.raises(errors.ArgumentError, match="conv2d: the input has 2 channels, but the filters expect 3"):
        D.Conv2D(3, 5, 1)(D.to_variable(rand(1, 2, 2, 2)))
