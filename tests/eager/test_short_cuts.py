"""What dygraph mode does in one step where it can must equal what it does the long way."""

import copy

import numpy as np
import pytest
import torch
from native_sets import assert_twins_agree, native_calls, needs_native, on_each_set, seeded

from oarlock.eager.updates import Routine
from oarlock.paddle import fluid
from oarlock.paddle.fluid.dygraph import Linear, to_variable

pytestmark = pytest.mark.usefixtures("eager_mode")
L = fluid.layers


def linear(depth, width, act=None):
    layer = Linear(depth, width, act=act)
    layer.weight.set_value(seeded(depth, width, scale=depth**-0.5).numpy())
    layer.bias.set_value(seeded(width).numpy())
    return layer


@needs_native
@on_each_set
@pytest.mark.parametrize(
    ("rows", "depth", "width", "act"), [(8, 1, 1, None), (9, 5, 19, "relu"), (300, 64, 257, "tanh")]
)
@pytest.mark.parametrize("frozen", ["x", "weight", "bias"])
def test_a_native_layer(instruction_set, rows, depth, width, act, frozen):
    def compute():
        layer, given = linear(depth, width, act), to_variable(seeded(depth, rows).numpy())
        given.stop_gradient = False
        tensors = {"x": L.transpose(given, [1, 0]), "weight": layer.weight, "bias": layer.bias}
        tensors.pop(frozen).stop_gradient = True
        out = layer(tensors.get("x", L.transpose(given.detach(), [1, 0])))
        loss = L.mean(L.reduce_sum(out * to_variable(seeded(rows, width).numpy()), 1))
        loss.backward()
        return [np.array(out), np.array(loss), *(np.array(each.gradient()) for each in tensors.values())]

    with native_calls(instruction_set, 3) as calls:
        assert_twins_agree(instruction_set, compute)
    assert calls == ["layer", "mean", "mean_grad", "layer_grad"]


@needs_native
@on_each_set
def test_a_native_layer_has_a_second_derivative(instruction_set):
    def compute():
        layer, x = linear(4, 3, "tanh"), to_variable(seeded(8, 4).numpy())
        x.stop_gradient = False
        (slope,) = fluid.dygraph.grad([layer(x)], [x], create_graph=True)
        L.mean(slope * slope).backward()
        return np.array(layer.weight.gradient())

    assert_twins_agree(instruction_set, compute)


CHANGES = {
    "nothing": lambda layer, optimizer: None,
    "own rate": lambda layer, optimizer: layer.bias.optimize_attr.update(learning_rate=0.25),
    "own decay": lambda layer, optimizer: setattr(layer.bias, "regularizer", fluid.regularizer.L2Decay(0.5)),
    "decay": lambda layer, optimizer: setattr(optimizer, "regularization", fluid.regularizer.L1Decay(0.5)),
    "frozen": lambda layer, optimizer: setattr(layer.weight, "trainable", False),
    "no gradient": lambda layer, optimizer: layer.weight.clear_gradient(),
    "new value": lambda layer, optimizer: layer.bias.value().get_tensor().set(np.ones(3, "float32"), fluid.CPUPlace()),
    "hook": lambda layer, optimizer: setattr(
        optimizer, "_finish_update", lambda *_: layer.bias.set_value(layer.bias / 2)
    ),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("kind", [fluid.optimizer.Adam, fluid.optimizer.SGD])
def test_a_routine_step_notices_a_change(monkeypatch, kind, change):
    def train():
        layer = linear(4, 3, "tanh")
        optimizer = kind(fluid.dygraph.ExponentialDecay(0.1, 1, 0.5), parameter_list=layer.parameters())
        for step in range(4):
            loss = L.mean(layer(to_variable(seeded(8, 4, salt=step).numpy())))
            loss.backward()
            if step == 2:
                CHANGES[change](layer, optimizer)
            _, pairs = optimizer.minimize(loss)
            seen = [np.array(grad) for _, grad in pairs]
            layer.clear_gradients()
        return optimizer, [*map(np.array, layer.parameters()), *seen]

    optimizer, found = train()
    assert optimizer._routine
    monkeypatch.setattr(Routine, "may_follow", lambda *_: False)
    torch.testing.assert_close(found, train()[1], rtol=0, atol=0)


def test_a_copy_of_an_optimizer_trains_the_copy_of_its_model():
    def step(layer, optimizer):
        loss = L.mean(layer(to_variable(seeded(8, 4).numpy())))
        loss.backward()
        optimizer.minimize(loss)
        return np.array(layer.weight)

    layer = linear(4, 3)
    pair = layer, fluid.optimizer.Adam(0.1, parameter_list=layer.parameters())
    before = step(*pair)
    after = step(*copy.deepcopy(pair))
    np.testing.assert_array_equal(np.array(layer.weight), before)
    np.testing.assert_array_equal(step(*pair), after)
