"""`oarlock.compile` against the same code run eagerly."""

import copy
import cProfile
import gc
import random
import sys
import time
import types
import weakref
from collections import namedtuple

import numpy as np
import pytest
import torch
from recorded import harness

import oarlock
from oarlock.errors import ArgumentError, CaptureError, RunError
from oarlock.paddle import fluid
from oarlock.paddle.fluid import dygraph

L = fluid.layers
FACTOR = 2.0
Pair = namedtuple("Pair", "first second")


@pytest.fixture(autouse=True)
def eager():
    torch.manual_seed(0)
    with dygraph.guard(fluid.CPUPlace()):
        yield


def tensor(*shape, salt=0, stop=False):
    x = dygraph.to_variable(harness.rand(*shape, salt=salt))
    x.stop_gradient = stop
    return x


def counts(compiled):
    cache = getattr(compiled, "_cache", None) or type(compiled).__call__._cache
    return cache.captures, cache.hits


def assert_same(got, expected):
    assert L.utils.map_structure(lambda _: 0, got) == L.utils.map_structure(lambda _: 0, expected)
    for ours, truth in zip(L.utils.flatten(got), L.utils.flatten(expected)):
        if isinstance(truth, fluid.Variable):
            assert (ours.spec, ours.stop_gradient) == (truth.spec, truth.stop_gradient)
            ours, truth = ours.numpy(), truth.numpy()
        if isinstance(truth, np.ndarray):
            np.testing.assert_allclose(ours, truth, rtol=1e-4, atol=1e-5)
        else:
            assert ours == truth


class Net(dygraph.Layer):
    gain = 1.0

    def __init__(self):
        super().__init__()
        self.first, self.norm, self.last = dygraph.Linear(3, 4, act="tanh"), dygraph.BatchNorm(4), dygraph.Linear(4, 2)
        self.options = types.SimpleNamespace(shift=[0.5])

    def forward(self, x):
        hidden = self.norm(self.first(x)) * self.gain + self.options.shift[0] + getattr(self, "extra", 0)
        return L.mean(L.square(self.last(hidden))), hidden


def twins():
    net = Net()
    return net, oarlock.compile(copy.deepcopy(net), fullgraph=True)


def trained(net, x):
    loss, hidden = net(x)
    loss.backward()
    seen = [loss, hidden, hidden.gradient(), x.gradient(), [each.gradient() for each in net.parameters()]]
    fluid.optimizer.SGD(0.1, parameter_list=net.parameters()).minimize(loss)
    return [*seen, [each.numpy() for each in net.parameters()]]


@pytest.mark.parametrize("backend", ["default", "plain"])
def test_training_at_any_batch_size_captures_once(backend):
    net = Net()
    compiled = oarlock.compile(copy.deepcopy(net), backend=backend, fullgraph=True)
    for rows in (5, 2, 7, 5):
        assert_same(trained(compiled, tensor(rows, 3)), trained(net, tensor(rows, 3)))
    assert counts(compiled) == (1, 3)
    assert list(compiled.state_dict()) == list(net.state_dict())


@pytest.mark.parametrize(
    "change",
    [
        lambda net: setattr(net, "gain", 3.0),
        lambda net: setattr(net, "extra", 1),
        lambda net: net.options.shift.insert(0, -1.0),
        lambda net: net.eval(),
        lambda net: net.first.weight.set_value(harness.rand(3, 4, salt=5)),
        lambda net: setattr(net.first.weight, "stop_gradient", True),
        lambda net: setattr(net, "norm", dygraph.Sequential()),
        lambda net: net.last.register_forward_post_hook(lambda layer, inputs, out: out * 2),
    ],
)
def test_a_change_to_the_layer_is_seen(change):
    net, compiled = twins()
    for step in range(5):
        for each in (net, compiled) if step == 2 else ():
            change(each)
        assert_same(trained(compiled, tensor(4, 3)), trained(net, tensor(4, 3)))
    assert counts(compiled)[1] >= 3


def test_globals_closures_defaults_classes_and_arguments_are_guarded(monkeypatch):
    class Settings:
        __slots__ = ("own",)
        shared = 1

        @property
        def total(self):
            return self.own + self.shared

    def helper(x, power=1):
        return x**power * FACTOR

    def function(x, flags, *, sign=1):
        return helper(x) * settings.total * sign + table[1] + (offset if flags["on"] else 0)

    settings, table, offset = Settings(), np.array([1.0, 2.0]), tensor(2)
    settings.own = 1
    compiled, x, flags, keywords = oarlock.compile(function, fullgraph=True), tensor(2, salt=1), {"on": True}, {}
    for change in (
        lambda: None,
        lambda: monkeypatch.setattr(sys.modules[__name__], "FACTOR", 2) or monkeypatch.setitem(globals(), "FACTOR", 5),
        lambda: setattr(helper, "__defaults__", (2,)),
        lambda: setattr(settings, "own", 4),
        lambda: setattr(Settings, "shared", 7),
        lambda: table.fill(9),
        lambda: flags.update(on=False),
        lambda: keywords.update(sign=-1),
    ):
        change()
        for _ in range(2):
            offset = offset + 1
            assert_same(compiled(x, flags, **keywords), function(x, flags, **keywords))
    assert counts(compiled) == (8, 8)


@pytest.mark.parametrize(
    ("read", "captures"),
    [
        (lambda x: x.shape[1] + len(x.shape), 1),
        (lambda x: (x * 2).shape[-1] + sum(x.shape[1:]), 1),
        (lambda x: x.shape[0], 2),
        (lambda x: len(x), 2),
        (lambda x: int(np.prod((x * 2).shape)), 2),
        (lambda x: sum([1] + L.transpose(x, [1, 0]).shape), 2),  # noqa: RUF005
        (lambda x: len(L.squeeze(x, []).shape), 2),
        (lambda x: L.squeeze(x, []).spec.rank, 2),
        (lambda x: x.spec.shape[0], 2),
        (lambda x: (x * 2).spec.rank + x.spec.shape[1], 1),
        (lambda x: x[0], 1),
    ],
)
def test_only_a_size_that_the_code_reads_is_guarded(read, captures):
    def function(x):
        return x * read(x)

    compiled = oarlock.compile(function, fullgraph=True)
    for rows in (1, 4, 1, 4):
        assert_same(compiled(tensor(rows, 3)), function(tensor(rows, 3)))
    assert counts(compiled) == (captures, 4 - captures)


def test_sizes_that_a_layer_only_checks():
    norm = dygraph.LayerNorm(3)
    compiled = oarlock.compile(lambda x: norm(x)[2], fullgraph=True)
    for rows in (3, 5):
        assert_same(compiled(tensor(rows, 3)), norm(tensor(rows, 3))[2])
    assert counts(compiled) == (1, 1)
    with pytest.raises(ArgumentError, match="index 2 is out of range"):
        compiled(tensor(2, 3))


def test_a_shape_is_added_to_a_list_in_place():
    def function(x):
        sizes = same = [1]
        sizes += x.shape
        return x * len(same)

    assert_same(oarlock.compile(function)(tensor(2)), tensor(2) * 2)


def test_a_size_that_depends_on_values():
    def function(x):
        return x * L.where(x > 0).shape[0]

    compiled = oarlock.compile(function)
    for values in ([1, -1, -1], [1, 1, -1], [-1, 1, -1]):
        x = dygraph.to_variable(np.array(values, "float32"))
        assert_same(compiled(x), function(x))


def test_results_keep_their_structure_and_identity():
    def function(x, y):
        made = x + y
        return {"pair": Pair(made, made), "same": x, "plain": (3, "text", None), "cut": [made.detach(), x.shape[1:]]}

    compiled, x, y = oarlock.compile(function, fullgraph=True), tensor(2, 3), tensor(2, 3, salt=1)
    for arguments in ((x, y), (y, x), (x, x), (y, y), (x, y)):
        result = compiled(*arguments)
        assert_same(result, function(*arguments))
        assert result["same"] is arguments[0]
        assert result["pair"].first is result["pair"].second
    assert counts(compiled) == (2, 3)


def test_a_result_is_no_view_of_a_parameter():
    weight = L.create_parameter([2, 2], "float32")
    compiled = oarlock.compile(lambda: (L.reshape(weight, [4]), weight.detach(), weight * 1), fullgraph=True)
    compiled()
    results, before = compiled(), weight.numpy()
    weight.set_value(before + 1)
    assert_same([each.numpy().reshape(2, 2) for each in results], [before] * 3)


def test_an_input_that_is_overwritten():
    def function(counter):
        return L.increment(counter) * 2

    compiled, counter = oarlock.compile(function, fullgraph=True), L.zeros([1], "int64")
    assert [int(compiled(counter)) for _ in range(3)] == [2, 4, 6]
    assert (int(counter), counts(compiled)) == (3, (1, 2))


def test_dropout_draws_the_same_numbers():
    def function(x):
        L.dropout(x, 0.5)
        return L.dropout(x, 0.5)

    def run(function):
        torch.manual_seed(1)
        inputs = [tensor(6, 6) for _ in range(3)]
        outputs = list(map(function, inputs))
        L.sums(outputs).backward()
        return outputs, [x.gradient() for x in inputs]

    assert_same(run(oarlock.compile(function, fullgraph=True)), run(function))


def two_heads(x, u, w):
    hidden = L.sin(L.reshape(x, L.shape(x)) * u)
    first, _ = L.split(hidden, 2)
    return L.mean(first * first), L.mean(L.exp(x * w)), hidden


def twice_retained(a, b, hidden, x, u, w):
    a.backward(retain_graph=True)
    (a * 3).backward()


def one_head_after_the_other(a, b, hidden, x, u, w):
    a.backward()
    w.set_value(w.numpy() * 2)
    b.backward()


def stopped_late(a, b, hidden, x, u, w):
    hidden.stop_gradient = True
    (a + b).backward()


def input_stopped_late(a, b, hidden, x, u, w):
    u.stop_gradient = True
    (a + L.mean(hidden)).backward()


def penalised(a, b, hidden, x, u, w):
    slopes = dygraph.grad([a, b], [x, hidden], create_graph=True)
    L.sums([L.mean(slope * slope) for slope in slopes]).backward()


def through_a_spent_part(a, b, hidden, x, u, w):
    a.backward()
    with pytest.raises(RunError, match="an earlier backward pass has freed"):
        L.mean(hidden).backward()
    with pytest.raises(RunError, match="an earlier backward pass has freed"):
        a.backward()
    hidden.clear_gradient()


@pytest.mark.parametrize(
    "use", [twice_retained, one_head_after_the_other, stopped_late, input_stopped_late, penalised, through_a_spent_part]
)
def test_every_use_of_the_tape(use):
    def run(function):
        x, u, w = tensor(3, 2), *(L.create_parameter([2], "float32") for _ in range(2))
        u.set_value(harness.rand(2)), w.set_value(harness.rand(2, salt=1))
        results = function(x, u, w)
        use(*results, x, u, w)
        return [each.gradient() for each in (x, u, w, results[2])]

    compiled = oarlock.compile(two_heads, fullgraph=True)
    run(compiled)
    assert_same(run(compiled), run(two_heads))
    assert counts(compiled) == (1, 1)


def test_a_sparse_gradient_stays_sparse():
    table = dygraph.Embedding(size=[5, 2], is_sparse=True)
    compiled = oarlock.compile(table, fullgraph=True)
    for ids in ([1, 3], [4, 0, 4]):
        compiled(dygraph.to_variable(np.array(ids))).backward()
        assert table.weight.gradient()[1].tolist() == ids


def breaking():
    state, log, stream, generator = types.SimpleNamespace(calls=0, last=None), [], iter(range(99)), random.Random(0)

    def reads_a_value(x):
        return x * 2 if x.numpy().sum() > 0 else x

    def counts_calls(x):
        state.calls += 1
        return x * state.calls

    def logs(x):
        log.append(1)
        return x * len(log)

    def keeps_a_tensor(x):
        previous, state.last = state.last, x * 2
        return x if previous is None else previous

    def iterates(x):
        return x * next(stream)

    def draws(x):
        return x * generator.random()

    def draws_with_numpy(x):
        return x * np.random.rand()

    def prints(x):
        print(end="")
        return x

    def reads_the_clock(x):
        return x * (time.time() > 0)

    def goes_backward(x):
        (x * x).backward()
        return dygraph.to_variable(x.gradient())

    def catches(x):
        try:
            return L.reshape(x, [7])
        except ArgumentError:
            return x

    return {name: each for name, each in locals().items() if isinstance(each, types.FunctionType)}


@pytest.mark.parametrize(
    ("name", "reason", "source"),
    [
        ("reads_a_value", "reads a tensor's value", "x.numpy()"),
        ("counts_calls", "changes state.calls", "state.calls += 1"),
        ("logs", "changes log", "log.append"),
        ("keeps_a_tensor", "changes state.last", "state.last = "),
        ("iterates", "uses stream, a range_iterator", "next(stream)"),
        ("draws", "calls Random.random", "generator.random()"),
        ("draws_with_numpy", "uses numpy.random", "np.random.rand()"),
        ("prints", "calls print", "print("),
        ("reads_the_clock", "calls time", "time.time()"),
        ("goes_backward", "calls backward", ".backward()"),
        ("catches", "meets an error", "L.reshape"),
    ],
)
def test_what_breaks_a_graph_runs_eagerly_and_is_explained(name, reason, source):
    def run(function):
        np.random.seed(0)
        return [function(tensor(2, salt=step)) for step in range(12)]

    assert_same(run(oarlock.compile(breaking()[name])), run(breaking()[name]))
    report = oarlock.explain(breaking()[name])(tensor(2))
    assert report.graphs == []
    assert report.breaks[0].reason.startswith(reason)
    assert source in report.breaks[0].site.source
    with pytest.raises(CaptureError, match=rf"test_capture.py:\d+: fullgraph is set, but the code {reason}"):
        oarlock.compile(breaking()[name], fullgraph=True)(tensor(2))


def test_explain_reports_the_graph_and_its_guards():
    report = oarlock.explain(Net())(tensor(4, 3))
    assert "batch_norm" in [op.type for op in report.graphs[0].global_block().ops]
    assert {"train mode is True", "x is float32 of rank 2, with a gradient", "Net.gain is 1.0"} < set(report.guards)
    assert "self.first.weight is float32[3, 4], with a gradient" in report.guards
    assert str(report).endswith("Breaks: 0")


def test_recompiles_are_capped():
    compiled, x = oarlock.compile(lambda x, step: x * step), tensor(2)
    with pytest.warns(UserWarning, match=r"captured 8 times, and now args\[1\] differs") as caught:
        assert_same([compiled(x, step) for step in range(12)], [x * step for step in range(12)])
    assert (len(caught), counts(compiled)) == (1, (8, 0))


def test_a_layer_that_builds_itself_at_its_first_call():
    layer = dygraph.FC("head", 2)
    compiled = oarlock.compile(layer, fullgraph=True)
    for rows in (3, 3, 5):
        assert_same(compiled(tensor(rows, 4)), layer(tensor(rows, 4)))
    assert counts(compiled) == (2, 1)


def test_one_decorated_method_serves_many_layers_and_nests():
    class Block(dygraph.Layer):
        def __init__(self):
            super().__init__()
            self.linear = dygraph.Linear(2, 2)

        @oarlock.compile(fullgraph=True)
        def forward(self, x):
            return L.relu(self.linear(x))

    stack, x = dygraph.Sequential(*(Block() for _ in range(10))), tensor(3, 2)
    expected, whole = stack(x), oarlock.compile(stack, fullgraph=True)
    assert counts(Block.forward) == (1, 9)
    assert_same([whole(x), whole(x)], [expected] * 2)
    assert counts(whole) == (1, 1)


def test_an_error_is_the_eager_one_and_changes_nothing():
    net, compiled = twins()
    for each in (net, compiled, net, compiled):
        each(tensor(4, 3))
    with pytest.raises(ArgumentError, match=r"test_capture.py:\d+: \w+: each row of X has 5 values"):
        compiled(tensor(4, 5))
    assert_same(trained(compiled, tensor(4, 3)), trained(net, tensor(4, 3)))


def test_nothing_of_a_call_outlives_it():
    _, compiled = twins()
    gc.disable()
    try:
        for _ in range(2):
            x = tensor(4, 3)
            held, results = weakref.ref(x._data), compiled(x)
            results[0].backward()
            del x
            assert held() is None
    finally:
        gc.enable()


def test_a_profiler_goes_on_after_a_capture():
    def afterwards():
        pass

    with cProfile.Profile() as profile:
        oarlock.compile(lambda x: x * 2)(tensor(2))
        afterwards()
    assert afterwards.__code__ in [entry.code for entry in profile.getstats()]


def test_autocast_is_guarded_and_gives_the_eager_numbers():
    net = dygraph.Sequential(dygraph.Linear(6, 5, act="tanh"), dygraph.Linear(5, 3))
    compiled, x = oarlock.compile(net, fullgraph=True), tensor(4, 6)

    def step(model, low):
        net.clear_gradients()
        with oarlock.autocast("bfloat16", enabled=low):
            out = model(x)
        L.reduce_sum(L.square(out)).backward()
        return [out.numpy(), *(each.gradient() for each in net.parameters())]

    assert abs(step(net, True)[0] - step(net, False)[0]).max() > 1e-4
    for low in (True, False, True, False, True):
        for got, expected in zip(step(compiled, low), step(net, low), strict=True):
            np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-6)
    assert counts(compiled) == (2, 3)


def test_a_module_that_oarlock_loads_during_the_call_is_no_break(monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    inside = {"__name__": "oarlock.ops.loading"}
    exec(compile("def load():\n    import colorsys", oarlock.__file__, "exec"), inside)
    load = inside["load"]
    doubled = oarlock.compile(lambda x: load() or x * 2, fullgraph=True)
    assert doubled(dygraph.to_variable(np.ones(1, "float32"))).numpy().tolist() == [2]
    assert "colorsys" in sys.modules
