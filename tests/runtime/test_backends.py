"""Choosing and adding back ends."""

import numpy as np
import pytest
import torch
from recorded.harness import rand, stored

import oarlock
from oarlock.errors import ArgumentError
from oarlock.paddle import fluid
from oarlock.runtime import backends


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(backends, "_backends", dict(backends._backends))


def test_a_programs_back_end_wins_over_the_configured_one(exe):
    calls = []
    for name in ("first", "second"):
        oarlock.register_backend(
            name, lambda function, name=name: lambda *given: calls.append(name) or function(*given)
        )
    out, x = fluid.data("x", [2]) * 2, rand(2)
    oarlock.configure(backend="first")
    for own in (None, "second", "plain", None):
        backends.use_backend(fluid.default_main_program(), own)
        np.testing.assert_array_equal(exe.run(feed={"x": x}, fetch_list=[out])[0], x * 2)
    assert calls == ["first", "second", "first"]


def test_an_entry_point_is_listed_and_loaded(tmp_path, monkeypatch):
    (tmp_path / "extra-1.dist-info").mkdir()
    (tmp_path / "extra-1.dist-info" / "METADATA").write_text("Name: extra\nVersion: 1\n")
    (tmp_path / "extra-1.dist-info" / "entry_points.txt").write_text(
        "[oarlock.backends]\nsame = copy:copy\nlost = no:no"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert oarlock.list_backends() == ["default", "inductor", "lost", "plain", "same"]
    assert backends.find_backend("same").compile(len) is len
    with pytest.raises(ArgumentError, match="cannot be loaded from no:no"):
        oarlock.configure(backend="lost")


def test_bad_names_are_refused():
    with pytest.raises(ArgumentError, match="one of default, inductor, plain"):
        oarlock.configure(backend="fast")
    with pytest.raises(ArgumentError, match="built in"):
        oarlock.register_backend("default", print)


def test_inductor_trains_as_the_formula_says(exe):
    out = fluid.layers.fc(fluid.data("x", [None, 4]), 2, act="tanh", param_attr="w", bias_attr=False)
    fluid.optimizer.SGD(0.1).minimize(fluid.layers.reduce_sum(out))
    exe.run(fluid.default_startup_program())
    backends.use_backend(fluid.default_main_program(), "inductor")
    w = np.array(stored("w"))
    for x in (rand(3, 4), rand(5, 4), rand(6, 4)):
        exe.run(feed={"x": x})
        w = w - 0.1 * x.T @ (1 - np.tanh(x @ w) ** 2)
        np.testing.assert_allclose(np.array(stored("w")), w, atol=1e-5)
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"]


@pytest.mark.parametrize("in_branch", [False, True])
def test_inductor_calls_python_once_in_a_run_that_fails(exe, in_branch):
    calls, x = [], fluid.data("x", [2])

    def failing(value):
        calls.append(value)
        raise KeyError("mine")

    def build():
        out = fluid.default_main_program().current_block().create_var(name="out", shape=[2], dtype="float32")
        return fluid.layers.py_func(failing, x, out)

    out = fluid.layers.cond(fluid.layers.reduce_sum(x) < 9, build, lambda: x) if in_branch else build()
    backends.use_backend(fluid.default_main_program(), "inductor")
    with pytest.raises(KeyError, match="mine"):
        exe.run(feed={"x": rand(2)}, fetch_list=[out])
    assert len(calls) == 1
