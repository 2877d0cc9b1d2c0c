"""The rarer optimizers in dygraph mode, against what Paddle gave for them in a program."""

import numpy as np
import pytest
from recorded import harness
from recorded.compare import expected_of
from recorded.samples.optim import optimizers
from recorded.samples.optim.training import ROWS

from oarlock.paddle.fluid import dygraph, layers, optimizer

MAKERS = {
    "Lamb": optimizers.lamb(),
    "Lamb with exclusions": optimizers.lamb(exclude_from_weight_decay_fn=optimizers.is_bias),
    "LARS": lambda: optimizer.LarsMomentum(0.5, 0.8, 0.1, 0.2),
    "Dpsgd": optimizers.noiseless_dpsgd,
    "DecayedAdagrad": lambda: optimizer.DecayedAdagrad(0.1, 0.8, 0.01),
    "Ftrl power": lambda: optimizer.Ftrl(0.3, lr_power=-0.3),
}


@pytest.mark.parametrize("name", MAKERS)
def test_steps(name):
    expected = expected_of("optim.optimizers")[name]
    with dygraph.guard():
        model = dygraph.Sequential(dygraph.Linear(3, 2, act="tanh"), dygraph.Linear(2, 1))
        recorded = dict(zip(["fc_0.w_0", "fc_0.b_0", "fc_1.w_0", "fc_1.b_0"], model.parameters()))
        for key, each in recorded.items():
            start = np.reshape(expected[f"initial {key}"]["values"], each.shape) + harness.positive(*each.shape) / 8
            each.set_value(start.astype("float32"))
        stepper = MAKERS[name]()
        for _ in range(3):
            (loss := layers.mean(layers.square(model(dygraph.to_variable(ROWS)) - 1))).backward()
            stepper.minimize(loss, parameter_list=model.parameters())
            model.clear_gradients()
        for key, each in recorded.items():
            np.testing.assert_allclose(each.numpy().ravel(), expected[f"final {key}"]["values"], 1e-4, 1e-6)
