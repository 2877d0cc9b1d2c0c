"""Composites are recognized by their forward operators and get one gradient operator, unless a run looks inside."""

import numpy as np
import pytest
from recorded.harness import rand

import oarlock
from oarlock.paddle import fluid

L = fluid.layers


def run_both(exe, feed, fetches):
    """The operators of the tuned run, whose results must be those of the plain one."""
    exe.run(fluid.default_startup_program())
    program, results = fluid.default_main_program(), []
    for optimize in (False, True):
        oarlock.configure(optimize=optimize)
        results.append(exe.run(program, feed, fetches))
    for plain, tuned in zip(*results):
        np.testing.assert_allclose(tuned, plain, rtol=1e-4, atol=1e-5, strict=True)
    return [node.type for node in list(program.compiled.values())[-1].graph.nodes]


def inputs(**shapes):
    variables = [fluid.data(name, shape) for name, shape in shapes.items()]
    for each in variables:
        each.stop_gradient = False
    return {name: rand(*shape, salt=name) for name, shape in shapes.items()}, variables


def gradients(out):
    block = fluid.default_main_program().global_block()
    fluid.backward.append_backward(L.reduce_sum(L.square(out)))
    leaves = [each for each in block.vars.values() if each.is_data or each.persistable]
    return [f"{each.name}@GRAD" for each in leaves if block.has_var(f"{each.name}@GRAD")]


def by_vector(x):
    weight, bias = L.create_parameter([3, 2], "float32"), L.create_parameter([2], "float32")
    return L.elementwise_add(L.matmul(x, weight), bias)


@pytest.mark.parametrize(
    ("shape", "layer", "expected"),
    [
        ((16, 3), lambda x: L.fc(x, 2), "linear"),
        ((16, 3), lambda x: L.fc(x, 2, act="tanh", bias_attr=False), "linear"),
        ((4, 2, 3), lambda x: L.fc(x, 2, act="relu"), "linear"),
        ((4, 2, 3), lambda x: L.fc(x, 2, 2, act="sigmoid"), "linear"),
        ((3,), by_vector, "linear"),
        ((2, 3, 4, 4), lambda x: L.conv2d(x, 2, 3), "conv_bias"),
        ((2, 4, 4, 3), lambda x: L.conv2d(x, 2, 3, act="relu", data_format="NHWC"), "conv_bias"),
    ],
)
def test_a_layer_has_one_gradient_operator(exe, shape, layer, expected):
    feed, (x,) = inputs(x=shape)
    ran = run_both(exe, feed, gradients(layer(x)))
    assert [each for each in ran if each.endswith("_grad")] == ["reduce_sum_grad", "square_grad", f"{expected}_grad"]


@pytest.mark.parametrize("inside", ["fc_0.tmp_0", "fc_0.tmp_1", "fc_0.tmp_0@GRAD", "fc_0.tmp_1@GRAD"])
def test_what_is_inside_a_layer_can_be_fetched(exe, inside):
    feed, (x,) = inputs(x=(4, 3))
    run_both(exe, feed, [*gradients(L.fc(x, 2, act="tanh")), inside])


def test_a_gradient_that_joins_midway_keeps_the_parts(exe):
    feed, (x,) = inputs(x=(4, 3))
    out = L.fc(x, 2, act="tanh")
    block = fluid.default_main_program().global_block()
    fetches = [*fluid.gradients(out, block.var("fc_0.b_0")), *fluid.gradients(block.var("fc_0.tmp_0"), x)]
    assert "linear_grad" not in run_both(exe, feed, fetches)


def test_a_bias_alone_is_trained_after_an_embedding(exe):
    frozen = [fluid.ParamAttr(trainable=False) for _ in range(2)]
    rows = L.embedding(fluid.data("ids", [-1, 1], "int64"), [5, 3], param_attr=frozen[0])
    rows.stop_gradient = True
    out = L.fc(rows, 2, act="tanh", param_attr=frozen[1])
    assert "distinct_ids" in run_both(exe, {"ids": np.arange(4096)[:, None] % 3}, gradients(out))


def test_a_layer_is_differentiated_twice(exe):
    feed, (x,) = inputs(x=(4, 3))
    (slope,) = fluid.gradients(L.fc(x, 2, act="tanh"), x)
    run_both(exe, feed, fluid.gradients(L.square(slope), fluid.default_main_program().all_parameters()))


SCORES = {
    "alpha": lambda q, k: L.matmul(q, k, transpose_y=True, alpha=0.5),
    "scaled before": lambda q, k: L.matmul(L.scale(q, 0.5), k, transpose_y=True),
    "scaled after": lambda q, k: L.matmul(q, k, transpose_y=True) * 0.5,
}


@pytest.mark.parametrize("scores", SCORES)
@pytest.mark.parametrize("masks", [False, True])
@pytest.mark.parametrize("trains", [False, True])
def test_attention_is_one_operator(exe, scores, masks, trains):
    feed, (q, k, v, mask) = inputs(q=(2, 2, 3, 4), k=(2, 2, 5, 4), v=(2, 2, 5, 6), mask=(2, 1, 1, 5))
    logits = SCORES[scores](q, k)
    weights = L.softmax(logits + mask if masks else logits)
    out = L.matmul(weights, v)
    ran = run_both(exe, feed, [out, weights, *(gradients(out) if trains else ())])
    assert ran[0] == "attention"
    assert ran[-1] == ("attention_grad" if trains else "attention")
    assert not any("product" in each or "softmax" in each for each in ran)


@pytest.mark.parametrize(("shape", "axis"), [((2,), 0), ((3, 2, 3, 3), -1)])
def test_a_mask_broadcasts_as_its_addition_did(exe, shape, axis):
    feed, (q, k, mask) = inputs(q=(2, 3, 4), k=(2, 3, 4), mask=shape)
    out = L.matmul(L.softmax(L.elementwise_add(L.matmul(q, k, transpose_y=True), mask, axis)), k)
    assert "attention_grad" in run_both(exe, feed, gradients(out))


def test_attention_of_one_tensor_to_itself(exe):
    feed, (x,) = inputs(x=(2, 3, 4))
    out = L.matmul(L.softmax(L.matmul(x, x, transpose_y=True)), x)
    assert "attention_grad" in run_both(exe, feed, gradients(out))


@pytest.mark.parametrize("looks_at", ["scores", "the weights' gradient", "the weights, in the loss"])
def test_attention_stays_in_parts_if_a_run_looks_inside(exe, looks_at):
    feed, (q, k, v) = inputs(q=(2, 3, 4), k=(2, 3, 4), v=(2, 3, 3))
    weights = L.softmax(scores := L.matmul(q, k, transpose_y=True))
    out = L.matmul(weights, v)
    fetches = gradients(out + weights if "loss" in looks_at else out)
    more = {"scores": [scores], "the weights' gradient": [f"{weights.name}@GRAD"]}.get(looks_at, [])
    assert "attention" not in run_both(exe, feed, fetches + more)
