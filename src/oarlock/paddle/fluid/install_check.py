"""A quick test of the installation."""

import numpy as np

from oarlock.errors import RunError
from oarlock.frontend.execution.executor import Executor, Scope
from oarlock.frontend.mode import dygraph_guard
from oarlock.frontend.parameters.initializers import Constant
from oarlock.ir.defaults import program_guard
from oarlock.ir.program import Program
from oarlock.paddle.fluid import layers, unique_name
from oarlock.paddle.fluid.optimizer import SGD

__all__ = ["run_check"]


def run_check() -> None:
    """Checks the installation with one training step of a linear model. The caller's programs and scope are kept."""
    main, startup, scope, executor = Program(), Program(), Scope(), Executor()
    with dygraph_guard(None), program_guard(main, startup), unique_name.guard():
        loss = layers.mean(layers.square(layers.fc(layers.data("x", [1]), 1, param_attr=Constant(1.0))))
        SGD(0.125).minimize(loss)
        executor.run(startup, scope=scope)
        losses = [
            executor.run(main, {"x": np.ones((2, 1), "float32")}, [loss], scope=scope)[0].item() for _ in range(2)
        ]
    if not np.allclose(losses, [1, 0.25]):
        raise RunError(f"a step of training should take the loss from 1 to 0.25, but gave {losses}")
    print(f"oarlock is installed successfully, and trains on {executor.place}.")
