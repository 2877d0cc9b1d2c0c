"""Projecting each distinct id once gives what projecting every id gives."""

import numpy as np
import pytest
from recorded.harness import ids

import oarlock
from oarlock.paddle import fluid

L = fluid.layers


def trained(network, shape, vocabulary, optimize, fetched=(), **options):
    """Whether the pass fired, and the results and weights of two steps."""
    oarlock.configure(optimize=optimize)
    main, startup, scope, exe = fluid.Program(), fluid.Program(), fluid.Scope(), fluid.Executor(fluid.CPUPlace())
    startup.random_seed = 1
    with fluid.program_guard(main, startup), fluid.unique_name.guard():
        embed = L.embedding if shape[-1] == 1 else fluid.embedding
        out = network(embed(fluid.data("x", shape, "int64"), [vocabulary, 4], **options))
        fluid.optimizer.Momentum(0.5, 0.5).minimize(L.mean(L.sin(out + 1)))
    exe.run(startup, scope=scope)
    results = [
        each
        for _ in range(2)
        for each in exe.run(main, {"x": ids(*shape, below=vocabulary)}, [out, *fetched], scope=scope)
    ]
    fired = any(node.type == "distinct_ids" for plan in main.compiled.values() for node in plan.graph.nodes)
    return fired, results + [np.array(scope.find_var(each.name).get_tensor()) for each in main.all_parameters()]


def check(fires, *arguments, **options):
    fired, found = trained(*arguments, True, **options)
    assert fired == fires
    for each, expected in zip(found, trained(*arguments, False, **options)[1], strict=True):
        np.testing.assert_allclose(each, expected, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize("options", [{}, {"is_sparse": True}, {"padding_idx": 3}], ids=str)
@pytest.mark.parametrize(
    ("shape", "vocabulary"), [((600, 1), 9), ((600, 1), 9000), ((5, 1), 9), ((30, 20, 1), 9), ((30, 20), 9)]
)
def test_two_projections(shape, vocabulary, options):
    leading = len(shape) - (shape[-1] == 1)
    check(
        True,
        lambda x: L.fc(x, 3, leading, act="tanh") * L.fc(x, 3, leading, bias_attr=False),
        shape,
        vocabulary,
        **options,
    )


def test_a_frozen_table():
    check(True, lambda x: L.fc(x, 3), (600, 1), 9, param_attr=fluid.ParamAttr(trainable=False))


@pytest.mark.parametrize("fetched", ["embedding_0.tmp_0", "embedding_0.tmp_0@GRAD"])
def test_rows_that_are_fetched_stay_whole(fetched):
    check(False, lambda x: L.fc(x, 3), (600, 1), 9, fetched=[fetched])


def test_other_uses_of_the_rows():
    check(False, lambda x: L.fc(x, 4) + x, (600, 1), 9)
    check(False, lambda x: L.fc(x, 3), (300, 2, 1), 9)


@pytest.mark.parametrize(
    "use", [lambda grad: L.scale(grad, bias=1.0), L.square, L.get_tensor_from_selected_rows], ids=range(3)
)
def test_a_sparse_gradient_reads_alike_however_its_rows_repeat(use, exe):
    rows = L.embedding(fluid.data("x", [600, 1], "int64"), [9, 4], is_sparse=True, param_attr="table")
    found = use(dict(fluid.backward.append_backward(L.mean(L.sin(L.fc(rows, 3)))))[rows.block.var("table")])
    exe.run(fluid.default_startup_program())
    results = []
    for optimize in (True, False):
        oarlock.configure(optimize=optimize)
        results += exe.run(feed={"x": ids(600, 1, below=9)}, fetch_list=[found])
    np.testing.assert_allclose(*results, rtol=1e-5, atol=1e-7)
