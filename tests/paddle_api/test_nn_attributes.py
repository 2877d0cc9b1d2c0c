"""Layers have Paddle's attributes, `repr`, parameter names and modules, and read their options at each call."""

import importlib
import json

import numpy as np
import pytest
from recorded import nn_layers
from recorded.harness import expected_of, rand

import oarlock
from oarlock import paddle

EXPECTED = expected_of("nn_layers")
pytestmark = pytest.mark.usefixtures("as_2_4", "eager_mode")


@pytest.mark.parametrize("call", nn_layers.CALLS)
def test_a_layer_looks_as_in_paddle(call):
    expected, layer = dict(EXPECTED[call]), nn_layers.build(call)
    home = importlib.import_module(f"oarlock.{expected.pop('module')}")
    assert getattr(home, type(layer).__name__) is type(layer)
    assert json.loads(json.dumps(nn_layers.describe(layer, expected["attributes"]))) == expected


CHANGES = [
    ("LeakyReLU(0.25)", {"_negative_slope": 0.5}, "LeakyReLU(0.5)"),
    ("Softmax()", {"_axis": 1}, "Softmax(1)"),
    ("MaxPool2D(2)", {"ksize": 3, "stride": 1}, "MaxPool2D(3, 1)"),
    ("AvgPool2D(2)", {"divisor": 3}, "AvgPool2D(2, divisor_override=3)"),
    ("Dropout(1.0)", {"p": 0.0}, "Identity()"),
    ("Upsample(None, 2)", {"scale_factor": 3}, "Upsample(None, 3)"),
    ("Pad2D(1)", {"_mode": "reflect"}, "Pad2D(1, 'reflect')"),
    ("Conv2D(2, 2, 2)", {"_stride": 2, "_dilation": (2, 1)}, "Conv2D(2, 2, 2, 2, 0, (2, 1))"),
    ("Conv2D(2, 2, 2)", {"_updated_padding": [1, 0]}, "Conv2D(2, 2, 2, 1, [1, 0])"),
    ("Conv2DTranspose(2, 2, 3)", {"_padding": 1}, "Conv2DTranspose(2, 2, 3, 1, 1)"),
    ("BatchNorm2D(2)", {"_use_global_stats": True, "_epsilon": 0.5}, "BatchNorm2D(2, 0, 0.5, use_global_stats=True)"),
    ("BatchNorm(2)", {"_use_global_stats": True, "_epsilon": 0.5}, "BatchNorm2D(2, 0, 0.5, use_global_stats=True)"),
    ("GroupNorm(1, 2)", {"_num_groups": 2}, "GroupNorm(2, 2)"),
]


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(("first", "changes", "alike"), CHANGES)
def test_an_option_that_is_changed_later_counts(first, changes, alike, compiled):
    layer, other, x = nn_layers.build(first), nn_layers.build(alike), paddle.to_tensor(rand(2, 2, 4, 4))
    run = oarlock.compile(layer) if compiled else layer
    before = [run(x).numpy() for _ in range(2)][-1]
    for name, value in changes.items():
        setattr(layer, name, value)
    other.set_state_dict(layer.state_dict())
    np.testing.assert_allclose(run(x).numpy(), other(x).numpy(), 1e-5, 1e-6)
    assert not np.array_equal(before, run(x).numpy())


def test_an_option_also_has_the_constructors_name(as_2_4, eager_mode):
    layer, x = paddle.nn.LeakyReLU(0.1), paddle.to_tensor([-2.0])
    layer.negative_slope = 0.25
    assert (layer._negative_slope, layer(x).item(), layer(x, negative_slope=0.5).item()) == (0.25, -0.5, -1.0)
    weight = paddle.create_parameter([2], "float32")
    assert paddle.nn.CrossEntropyLoss(weight).weight is weight
