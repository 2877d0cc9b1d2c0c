"""Compiled and eager stay equal, gradients included, while everything that the code reads changes between calls."""

import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recorded import harness

import oarlock
from oarlock.paddle import fluid
from oarlock.paddle.fluid import dygraph

L = fluid.layers
WIDTH = 4

STEPS = [
    lambda net, x, argument: net.linear(x),
    lambda net, x, argument: net.norm(x) if x.shape[1] == WIDTH else x,
    lambda net, x, argument: L.matmul(x, L.transpose(net.linear.weight, [1, 0])),
    lambda net, x, argument: L.tanh(x * net.scale),
    lambda net, x, argument: L.softmax(x) if net.flags["soft"] else L.relu(x),
    lambda net, x, argument: x + argument,
    lambda net, x, argument: x * L.sigmoid(x.detach()),
    lambda net, x, argument: L.concat(L.split(x, 2)[::-1], 1),
    lambda net, x, argument: x / x.shape[0],
    lambda net, x, argument: x - L.reduce_max(x, 0, keep_dim=True),
    lambda net, x, argument: L.dropout(x, 0.5, seed=3),
    lambda net, x, argument: x * 2 if net.training else x,
    lambda net, x, argument: x + net.offset,
]
CHANGES = {
    "scale": lambda net, number: setattr(net, "scale", number / 2),
    "flag": lambda net, number: net.flags.update(soft=bool(number % 2)),
    "offset": lambda net, number: setattr(net, "offset", dygraph.to_variable(harness.rand(WIDTH, salt=number))),
    "weight": lambda net, number: net.linear.weight.set_value(harness.rand(WIDTH, WIDTH, salt=number)),
    "frozen": lambda net, number: setattr(net.linear.bias, "stop_gradient", bool(number % 2)),
    "mode": lambda net, number: net.train() if number % 2 else net.eval(),
    "steps": lambda net, number: net.steps.append(number),
    "nothing": lambda net, number: None,
}


class Chain(dygraph.Layer):
    def __init__(self, steps):
        super().__init__()
        self.steps, self.scale, self.flags, self.offset = steps, 1.5, {"soft": True}, 0.25
        self.linear, self.norm = dygraph.Linear(WIDTH, WIDTH), dygraph.BatchNorm(WIDTH)

    def forward(self, x, argument):
        outputs = [x]
        for step in self.steps:
            outputs.append(STEPS[step](self, outputs[-1], argument))
        return outputs[-1], outputs[len(outputs) // 2]


def observe(net, optimizer, rows, argument, used):
    x = dygraph.to_variable(harness.rand(rows, WIDTH))
    x.stop_gradient = rows == 3
    outputs = net(x, argument)
    loss = L.sums([L.mean(L.sin(outputs[position])) for position in used])
    loss.backward()
    gradients = [each.gradient() for each in (x, *outputs, *net.parameters())]
    optimizer.minimize(loss)
    return [*gradients, *(each.numpy() for each in (*outputs, *net.parameters()))]


CALLS = st.tuples(
    st.sampled_from([*CHANGES, "nothing", "nothing"]),
    st.integers(0, len(STEPS) - 1),
    st.sampled_from([5, 5, 5, 3, 8]),
    st.sampled_from([1, 1, 1, 1.0, -0.5]),
    st.sampled_from([[0], [0], [1], [0, 1]]),
)


@pytest.mark.filterwarnings("ignore:no parameter has a gradient")
@settings(max_examples=60)
@given(st.lists(st.integers(0, len(STEPS) - 1), min_size=1, max_size=6), st.lists(CALLS, min_size=3, max_size=7))
def test_compiled_equals_eager(steps, calls):
    with dygraph.guard(fluid.CPUPlace()):
        fluid.default_main_program().random_seed = 1
        eager = Chain(steps)
        compiled = oarlock.compile(copy.deepcopy(eager), fullgraph=True)
        nets = [
            (net, fluid.optimizer.Momentum(0.05, 0.9, parameter_list=net.parameters())) for net in (compiled, eager)
        ]
        for change, number, *arguments in calls:
            for net, _ in nets:
                CHANGES[change](net, number)
            # The second time is served by a graph.
            for _ in range(2):
                for got, expected in zip(*(observe(*pair, *arguments) for pair in nets), strict=True):
                    assert (got is None) == (expected is None)
                    if expected is not None:
                        np.testing.assert_allclose(got, expected, rtol=2e-3, atol=2e-4)
        assert type(compiled).__call__._cache.hits >= len(calls)
