import numpy as np
import pytest
from recorded import harness

from oarlock.errors import ArgumentError
from oarlock.paddle import fluid
from oarlock.paddle.fluid import dygraph

L = fluid.layers


class Net(dygraph.Layer):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.head = dygraph.Conv2D(2, 3, 3), dygraph.BatchNorm(3), dygraph.FC("head", 2)

    def forward(self, image, factor):
        features = self.norm(self.conv(image)) * dygraph.to_variable(np.array([0.5], "float32"))
        return self.head(features) * factor, L.mean(features)


def images(rows):
    return dygraph.to_variable(harness.rand(rows, 2, 4, 4))


def test_a_trace_follows_the_layer_and_saves(tmp_path, exe):
    with dygraph.guard(fluid.CPUPlace()):
        net = Net()
        net.eval()
        first, traced = dygraph.TracedLayer.trace(net, [images(2), 3.0])
        np.testing.assert_allclose(traced([images(2)])[0], first[0].numpy(), rtol=1e-5, atol=1e-6)
        net.conv.weight.set_value(harness.rand(3, 2, 3, 3))
        expected = net(images(5), 3.0)[0].numpy()
        np.testing.assert_allclose(traced([images(5)])[0], expected, rtol=1e-5, atol=1e-6)
        traced.save_inference_model(tmp_path, fetch=[0])
        with pytest.raises(ArgumentError, match="positions from 0 to 1"):
            traced.save_inference_model(tmp_path, fetch=[2])
    program, (name,), fetches = fluid.io.load_inference_model(tmp_path, exe)
    (got,) = exe.run(program, {name: harness.rand(5, 2, 4, 4)}, fetches)
    np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-6)


def test_a_trace_in_training_moves_the_running_mean():
    with dygraph.guard(fluid.CPUPlace()):
        norm = dygraph.BatchNorm(2)
        _, traced = dygraph.TracedLayer.trace(norm, images(3))
        traced([images(3)])
        np.testing.assert_allclose(norm._mean.numpy(), 0.19 * images(3).numpy().mean((0, 2, 3)), rtol=1e-5)
