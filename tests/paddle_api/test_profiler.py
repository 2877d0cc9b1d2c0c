import inspect
import os

import numpy as np
import pytest

from oarlock.errors import ArgumentError, RunError, UnsupportedError
from oarlock.paddle import fluid
from oarlock.paddle.fluid import layers, profiler
from oarlock.runtime import probes

ONES = np.ones((2, 3), "float32")


def rows_of(text):
    return {name: [float(cell) for cell in cells] for name, *cells in map(str.split, text.splitlines()[2:])}


def test_operators_are_counted_inside_loops_too(exe, tmp_path, capsys, mode):
    x = fluid.data("x", [2, 3])
    start = layers.zeros([1], "int64")
    _, out = layers.while_loop(lambda n, _: n < 4, lambda n, y: [n + 1, layers.tanh(y)], [start, layers.exp(x)])
    (plain,) = exe.run(feed={"x": ONES}, fetch_list=[out])
    with profiler.profiler("All", "total", tmp_path / "profile"):
        for step in range(3):
            if step == 1:
                profiler.reset_profiler()
            np.testing.assert_array_equal(exe.run(feed={"x": ONES}, fetch_list=[out])[0], plain)
    rows = rows_of(printed := capsys.readouterr().out)
    assert (rows["exp"][0], rows["tanh"][0], rows["while"][0]) == (2, 8, 2)
    assert (totals := [row[1] for row in rows.values()]) == sorted(totals, reverse=True)
    assert sum(row[-1] for row in rows.values()) == pytest.approx(1, abs=0.01)
    assert ((tmp_path / "profile").read_text(), probes.active) == (printed, [])


def test_dygraph_is_profiled_through_its_update(tmp_path):
    with fluid.dygraph.guard(), profiler.cuda_profiler(tmp_path / "times"):
        layer = fluid.dygraph.Linear(3, 1)
        loss = layers.mean(layer(fluid.dygraph.to_variable(ONES)))
        loss.backward()
        fluid.optimizer.Lamb(parameter_list=layer.parameters()).minimize(loss)
    calls = dict(line.split(",")[:2] for line in (tmp_path / "times").read_text().splitlines())
    assert [calls[name] for name in ("operator", "mean", "mean_grad", "lamb_batched")] == ["calls", "1", "1", "1"]


def test_the_profiler_stops_after_an_error_and_checks_its_key_first(tmp_path):
    with pytest.raises(ArgumentError, match="sorted_key"), profiler.profiler("CPU", "slowest"):
        pytest.fail("the block ran")
    with (
        pytest.warns(UserWarning, match="not saved"),
        pytest.raises(KeyError),
        profiler.profiler("CPU", None, tmp_path),
    ):
        raise KeyError
    assert probes.active == []


def test_flags_find_the_operator_that_makes_a_nan(exe, monkeypatch):
    monkeypatch.setattr(os, "environ", {"FLAGS_eager_delete_tensor_gb": "2"})
    out = layers.exp(layers.log(fluid.data("x", [2, 3])))
    with pytest.raises(ArgumentError, match="no flag 'FLAGS_typo'"):
        fluid.set_flags({"FLAGS_check_nan_inf": True, "FLAGS_typo": 1})
    names = ["FLAGS_check_nan_inf", "FLAGS_eager_delete_tensor_gb"]
    assert fluid.get_flags(names) == dict(zip(names, [False, 2.0]))
    fluid.set_flags({"FLAGS_check_nan_inf": 1})
    try:
        with pytest.raises(RunError, match=r"(?s)NaN in Out of log.*layers\.log"):
            exe.run(feed={"x": -ONES}, fetch_list=[out])
    finally:
        fluid.set_flags({"FLAGS_check_nan_inf": False})
    assert np.isnan(exe.run(feed={"x": -ONES}, fetch_list=[out])[0]).all()


def test_the_install_check_leaves_no_trace(capsys):
    with fluid.dygraph.guard():
        fluid.install_check.run_check()
    assert "successfully" in capsys.readouterr().out
    assert (fluid.default_main_program().global_block().ops, fluid.global_scope().find_var("fc_0.w_0")) == ([], None)


def test_a_wrapped_decorator_keeps_the_signature():
    doubled = fluid.wrapped_decorator.wrap_decorator(lambda f: lambda *a: 2 * f(*a))(lambda x, y=1: x + y)
    assert (doubled(2), str(inspect.signature(doubled))) == (6, "(x, y=1)")


def test_parameter_servers_say_what_to_use_instead():
    from oarlock.paddle.fluid.incubate.fleet import collective
    from oarlock.paddle.fluid.incubate.fleet.base import role_maker
    from oarlock.paddle.fluid.incubate.fleet.parameter_server.distribute_transpiler import fleet

    collective.DistributedStrategy().nccl_comm_num = 2
    for attempt in (
        lambda: fluid.DistributeTranspiler(fluid.DistributeTranspilerConfig()).transpile(0, trainers=2),
        lambda: fleet.init(role_maker.PaddleCloudRoleMaker()),
        lambda: collective.fleet.init(role_maker.PaddleCloudRoleMaker()),
    ):
        with pytest.raises(UnsupportedError, match=r"needs parameter servers.*\n.*collective fleet"):
            attempt()
    dispatcher = fluid.transpiler.RoundRobin(["a", "b"])
    assert dispatcher.dispatch("xyz") + dispatcher.dispatch("w") == list("abab")
