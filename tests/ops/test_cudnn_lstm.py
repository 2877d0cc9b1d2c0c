"""Paddle runs this operator only on a GPU, so the truth here is the LSTM equations and finite differences."""

import numpy as np
import pytest
import torch
from recorded.harness import rand, stored

from oarlock.errors import FeedError, RunError
from oarlock.paddle import fluid

STEPS, BATCH, WIDTH, SIZE, LAYERS = 4, 3, 5, 2, 2


def by_equations(x, h, c, weight, ways):
    def take(*shape):
        nonlocal weight
        part, weight = np.split(weight, [np.prod(shape)])
        return part.reshape(shape)

    widths = [WIDTH] * ways + [ways * SIZE] * ways * (LAYERS - 1)
    matrices = [(take(4, SIZE, width), take(4, SIZE, SIZE)) for width in widths]
    biases, h, c = take(len(widths), 2, 4, 1, SIZE).sum(1), h.copy(), c.copy()
    assert not weight.size
    for layer in range(LAYERS):
        out = np.zeros((STEPS, BATCH, ways, SIZE))
        for way, at in enumerate(range(layer * ways, (layer + 1) * ways)):
            for step in range(STEPS)[:: 1 - 2 * way]:
                gates = x[step] @ matrices[at][0].swapaxes(1, 2) + h[at] @ matrices[at][1].swapaxes(1, 2) + biases[at]
                admit, keep, _, show = 1 / (1 + np.exp(-gates))
                c[at] = keep * c[at] + admit * np.tanh(gates[2])
                out[step, :, way] = h[at] = show * np.tanh(c[at])
        x = out.reshape(STEPS, BATCH, -1)
    return x, h, c


def build(exe, ways, dtype, **options):
    shapes = {"x": (STEPS, BATCH, WIDTH), "h": (LAYERS * ways, BATCH, SIZE), "c": (LAYERS * ways, BATCH, SIZE)}
    feed = {name: rand(*shape, salt=ord(name)).astype(dtype) for name, shape in shapes.items()}
    inputs = [fluid.data(name, [shape[0], -1, shape[2]], dtype) for name, shape in shapes.items()]
    for each in inputs:
        each.stop_gradient = False
    start = fluid.initializer.Uniform(-1, 1, seed=1)
    outputs = fluid.layers.lstm(
        *inputs, STEPS, SIZE, LAYERS, is_bidirec=ways == 2, default_initializer=start, **options
    )
    exe.run(fluid.default_startup_program())
    return feed, list(outputs)


@pytest.mark.parametrize(("ways", "dtype"), [(1, "float32"), (2, "float32"), (2, "float64")])
def test_values_and_gradients(exe, mode, ways, dtype):
    feed, outputs = build(exe, ways, dtype, dropout_prob=0.5, is_test=True)
    fluid.backward.append_backward(fluid.layers.sums([fluid.layers.reduce_sum(each * each) for each in outputs]))
    got = exe.run(feed=feed, fetch_list=[*outputs, *(f"{name}@GRAD" for name in [*feed, "cudnn_lstm_0.w_0"])])
    given = [np.array(each, "float64") for each in (*feed.values(), stored("cudnn_lstm_0.w_0"))]
    for value, expected in zip(got, by_equations(*given, ways)):
        np.testing.assert_allclose(value, expected, atol=1e-5)
    for at, gradient in enumerate(got[3:]):
        nudge = 1e-6 * rand(*gradient.shape, salt=at).astype("float64")
        ends = [by_equations(*given[:at], given[at] + sign * nudge, *given[at + 1 :], ways) for sign in (1, -1)]
        change = sum((up**2 - down**2).sum() for up, down in zip(*ends)) / 2
        assert (gradient * nudge).sum() == pytest.approx(change, rel=1e-3)


def test_the_gradient_sees_the_same_dropout(exe, mode):
    feed, (out, *_) = build(exe, 1, "float64", dropout_prob=0.5)
    loss = fluid.layers.reduce_sum(out)
    fluid.backward.append_backward(loss)

    def run(shift=0.0, seed=0):
        torch.manual_seed(seed)
        return exe.run(feed={**feed, "x": feed["x"] + shift}, fetch_list=[loss, "x@GRAD"])

    assert run()[0] != run(seed=1)[0]
    assert run()[1].sum() == pytest.approx((run(1e-6)[0] - run(-1e-6)[0]).item() / 2e-6, rel=1e-5)


def test_a_batch_first_input_is_explained(exe):
    feed, outputs = build(exe, 1, "float32")
    with pytest.raises((FeedError, RunError), match=r"\[steps, batch, width\]"):
        exe.run(feed={**feed, "x": rand(STEPS, BATCH + 1, WIDTH)}, fetch_list=outputs)
