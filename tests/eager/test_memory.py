"""Reference counts alone free a step's tensors."""

import gc
import sys

import pytest
import torch
from recorded.harness import rand

from oarlock.paddle import fluid

D, L = fluid.dygraph, fluid.layers


def in_use():
    """Tensors, and Python's blocks of every kind."""
    return sum(type(each) is torch.Tensor for each in gc.get_objects()), sys.getallocatedblocks()


@pytest.mark.parametrize("trains", [True, False])
def test_memory_is_flat(trains):
    def run(steps):
        for _ in range(steps):
            loss = L.mean(model(D.to_variable(x)))
            if trains:
                loss.backward()
                optimizer.minimize(loss)
                model.clear_gradients()

    with D.guard():
        model, x = D.Linear(3, 2, act="tanh"), rand(2, 3)
        optimizer = fluid.optimizer.Adam(D.NoamDecay(64, 100), parameter_list=model.parameters())
        gc.collect()
        gc.disable()
        try:
            run(300)
            tensors, blocks = in_use()
            run(10_000)
            later_tensors, later_blocks = in_use()
        finally:
            gc.enable()
    assert later_tensors == tensors
    assert later_blocks - blocks < 2000  # the interpreter's free lists; one leaked object a step would be 10,000
