"""Ctrl-C, and memory over many steps and reloads."""

import gc
import signal

import numpy as np
import pytest
import torch
from recorded.harness import rand, stored

from oarlock.paddle import fluid

L = fluid.layers


@pytest.mark.parametrize(("kernel", "expected"), [("reduce_sum", -1), ("sgd", -2)])
def test_ctrl_c_leaves_a_whole_number_of_steps(kernel, expected, exe, mode):
    """Pressed before the updates, it drops the step. Pressed among them, it waits for the step's end."""
    counter = L.autoincreased_step_counter()
    weights = [L.create_parameter([2], "float32", default_initializer=fluid.initializer.Constant(0)) for _ in range(3)]
    loss = L.sums([L.reduce_sum(weight) for weight in weights])
    fluid.optimizer.SGD(1.0).minimize(loss)
    exe.run(fluid.default_startup_program())
    exe.run(fetch_list=[loss])

    (plan,) = fluid.default_main_program().compiled.values()
    namespace = plan.code.function.__globals__
    name = next(name for name in (f"{kernel}_batched", kernel) if name in namespace)
    original, handler = namespace[name], signal.signal(signal.SIGINT, signal.default_int_handler)
    namespace[name] = lambda *args, **kwargs: (original(*args, **kwargs), signal.raise_signal(signal.SIGINT))[0]
    with pytest.raises(KeyboardInterrupt):
        exe.run(fetch_list=[loss])
    assert signal.signal(signal.SIGINT, handler) is signal.default_int_handler
    assert {value for weight in weights for value in np.array(stored(weight.name))} == {expected}
    assert np.array(stored(counter.name)) == -expected


def live_tensors():
    return sum(type(each) is torch.Tensor for each in gc.get_objects())


def test_steps_and_reloads_keep_no_tensors(exe, tmp_path):
    """The collector is off: what a dead program's cycles held would otherwise go unnoticed until it ran."""
    out = L.softsign(L.batch_norm(L.conv2d(L.data("x", [2, 5, 5]), 2, 3)))
    fluid.optimizer.Adam().minimize(L.mean(out))
    exe.run(fluid.default_startup_program())
    fluid.io.save_inference_model(tmp_path, ["x"], [out], exe)

    def work(rounds):
        for rows in range(2, 2 + rounds):
            exe.run(feed={"x": rand(rows % 3 + 2, 2, 5, 5)})
            program, _, fetches = fluid.io.load_inference_model(tmp_path, exe)
            exe.run(program, {"x": rand(rows, 2, 5, 5)}, fetches)
        return live_tensors()

    gc.collect()
    gc.disable()
    try:
        settled = work(6)
        assert work(20) <= settled
    finally:
        gc.enable()
