"""Autocast and loss scaling, against NumPy."""

import numpy as np
import pytest
from recorded.harness import rand, stored

import oarlock
from oarlock.errors import ArgumentError
from oarlock.ir import precision
from oarlock.ir.types import VarType
from oarlock.paddle import fluid
from oarlock.paddle.fluid import dygraph

L = fluid.layers
X, W = rand(3, 4), rand(4, 2, salt=1)


def rounded(x):
    """To the nearest bfloat16, and ties to the even one."""
    bits = x.astype("float32").view("uint32")
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view("float32")


PRODUCT = rounded(rounded(X) @ rounded(W))


def weight():
    start = fluid.initializer.NumpyArrayInitializer(W)
    return L.create_parameter(W.shape, "float32", "w", default_initializer=start)


def test_a_run_inside_the_block_is_rounded_and_one_outside_is_not(exe, mode):
    out = L.mul(fluid.data("x", [None, 4]), weight())
    exe.run(fluid.default_startup_program())
    with oarlock.autocast("bfloat16"):
        (low,) = exe.run(feed={"x": X}, fetch_list=[out], return_numpy=False)
    assert low._dtype() == VarType.FP32
    np.testing.assert_array_equal(np.array(low), PRODUCT)
    np.testing.assert_allclose(exe.run(feed={"x": X}, fetch_list=[out])[0], X @ W, atol=1e-6)


def test_operators_remember_the_block_they_were_built_in_but_files_do_not(exe, mode, tmp_path):
    x, w = fluid.data("x", [None, 4]), weight()
    with oarlock.autocast("bfloat16"):
        low = L.mul(x, w)
        with oarlock.autocast(enabled=False):
            exact = L.mul(x, w)
    exe.run(fluid.default_startup_program())
    np.testing.assert_array_equal(exe.run(fluid.default_main_program().clone(True), {"x": X}, [low])[0], PRODUCT)
    with oarlock.autocast("bfloat16"):
        np.testing.assert_allclose(exe.run(feed={"x": X}, fetch_list=[exact])[0], X @ W, atol=1e-6)
        fluid.io.save_inference_model(str(tmp_path), ["x"], [low], exe)
    program, _, fetches = fluid.io.load_inference_model(str(tmp_path), exe)
    np.testing.assert_allclose(exe.run(program, {"x": X}, fetches)[0], X @ W, atol=1e-6)


def test_dygraph_nests_and_sees_changed_weights():
    with dygraph.guard(fluid.CPUPlace()), oarlock.autocast("bfloat16"):
        x, w = dygraph.to_variable(X), weight()
        out = L.mul(x, w)
        assert out.dtype == precision.current() == VarType.BF16
        np.testing.assert_array_equal(out.numpy(), PRODUCT)
        assert oarlock.autocast(enabled=False)(L.relu)(out).dtype == VarType.FP32

        loss = L.reduce_sum(out) + L.reduce_sum(L.mul(x, w))
        loss.backward()
        assert w._grad_ivar().dtype == VarType.FP32
        np.testing.assert_array_equal(w.gradient(), 2 * rounded(rounded(X).T @ np.ones((3, 2))))
        for change in (lambda: fluid.optimizer.SGD(0.5, [w]).minimize(loss), lambda: w.set_value(W * 3)):
            change()
            np.testing.assert_array_equal(L.mul(x, w).numpy(), rounded(rounded(X) @ rounded(w.numpy())))
    assert precision.current() is None


def test_a_compiled_function_follows_the_block():
    with dygraph.guard(fluid.CPUPlace()):
        x, w = dygraph.to_variable(X), weight()
        product = oarlock.compile(lambda x: L.mul(x, w), fullgraph=True)
        for _ in range(3):
            np.testing.assert_allclose(product(x).numpy(), X @ W, atol=1e-6)
            with oarlock.autocast("bfloat16"):
                out = product(x)
            out.backward()
            np.testing.assert_array_equal(out.numpy(), PRODUCT)
            np.testing.assert_array_equal(w.gradient(), rounded(rounded(X).T @ np.ones((3, 2))))


def test_only_low_precisions_are_taken():
    with pytest.raises(ArgumentError, match="bfloat16 or float16"):
        oarlock.autocast("float32")


def steps_of_a_program(optimizer, scaler):
    exe, w = fluid.Executor(fluid.CPUPlace()), weight()
    scaler.minimize(optimizer(), scaler.scale(L.reduce_sum(L.mul(fluid.data("x", [None, 4]), w))))
    exe.run(fluid.default_startup_program())
    while True:
        yield exe.run(feed={"x": X}, fetch_list=[scaler.factor])[0].item(), np.array(stored(w.name))


def steps_of_dygraph(optimizer, scaler):
    with dygraph.guard(fluid.CPUPlace()):
        w = weight()
        optimizer = optimizer(parameter_list=[w])
        while True:
            scaled = scaler.scale(L.reduce_sum(L.mul(dygraph.to_variable(X), w)))
            scaled.backward()
            scaler.minimize(optimizer, scaled)
            yield float(scaler.factor), w.numpy()


@pytest.mark.parametrize("steps_of", [steps_of_a_program, steps_of_dygraph])
def test_a_step_that_overflows_is_skipped(steps_of):
    """With a constant gradient, each of Adam's steps is the rate. A skipped step that left a trace would spoil that."""
    slope = np.sign(X.T @ np.ones((3, 2)))
    limit = 65504 / max(np.abs(X.sum(0)).max(), 1)
    factor, streak, taken = 2.0**17, 0, 0
    with oarlock.autocast("float16"):
        steps = steps_of(lambda **given: fluid.optimizer.Adam(0.01, **given), oarlock.LossScaler(factor, 2))
        for _, (got, w) in zip(range(8), steps):
            good = factor < limit
            streak, taken = (streak + 1) * good, taken + good
            factor, streak = (factor * 2, 0) if streak == 2 else (factor if good else factor / 2, streak)
            assert got == factor
            np.testing.assert_allclose(w, W - 0.01 * taken * slope, atol=1e-5)
        steps.close()
    assert 2 < taken < 6
