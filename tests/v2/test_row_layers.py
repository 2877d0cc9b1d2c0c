"""Layers without parameters that treat each row alike."""

import numpy as np
import pytest
from v2.checks import Case, dense, numbers

from oarlock.errors import ArgumentError
from oarlock.paddle import v2 as paddle

L, A = paddle.layer, paddle.activation
COLUMNS = {
    "x": numbers(3, 4, low=0.2),
    "y": numbers(3, 4, seed=1),
    "w": numbers(3, 1),
    "wide": numbers(3, 12),
    "odd": numbers(3, 3),
    "five": numbers(3, 5),
}
X, Y, W, WIDE, ODD, FIVE = COLUMNS.values()


def cosines(a, b):
    return (a * b).sum(1, keepdims=True) / np.sqrt((a * a).sum(1, keepdims=True) * (b * b).sum(1, keepdims=True))


def around(a, b):
    return sum(np.roll(a, b.shape[1] // 2 - j, 1) * b[:, [j]] for j in range(b.shape[1]))


# For each: the inputs, the layer, and its result.
LAYERS = {
    "scaling": ("y w", L.scaling, W * Y),
    "slope_intercept": ("x", lambda x: L.slope_intercept(x, slope=2, intercept=-0.5), 2 * X - 0.5),
    "dot_prod": ("x y", L.dot_prod, (X * Y).sum(1, keepdims=True)),
    "cos_sim": ("x y", lambda x, y: L.cos_sim(x, y, 5), 5 * cosines(X, Y)),
    "cos_sim of several": (
        "x wide",
        lambda x, wide: L.cos_sim(x, wide, 2, size=3),
        np.hstack([2 * cosines(X, each) for each in np.hsplit(WIDE, 3)]),
    ),
    "repeat": ("x", lambda x: L.repeat(x, 3, act=A.Tanh()), np.tanh(np.tile(X, 3))),
    "repeat each": ("x", lambda x: L.repeat(x, 3, as_row_vector=False), X.repeat(3, 1)),
    "power": ("x w", L.power, X**W),
    "interpolation": ("x y w", lambda x, y, w: L.interpolation([x, y], w), W * X + (1 - W) * Y),
    "clip": ("y", lambda y: L.clip(y, -0.3, 0.5), Y.clip(-0.3, 0.5)),
    "sum_to_one_norm": ("x", L.sum_to_one_norm, X / X.sum(1, keepdims=True)),
    "row_l2_norm": ("y", L.row_l2_norm, Y / np.linalg.norm(Y, axis=1, keepdims=True)),
    "l2_distance": ("x y", L.l2_distance, np.linalg.norm(X - Y, axis=1, keepdims=True)),
    "out_prod": ("x odd", L.out_prod, np.array([np.outer(a, b).ravel() for a, b in zip(X, ODD)])),
    "linear_comb": ("odd wide", L.linear_comb, np.einsum("nm,nms->ns", ODD, WIDE.reshape(3, 3, 4))),
    "conv_shift": ("x odd", L.conv_shift, around(X, ODD)),
    "conv_shift of a short ring": ("x five", L.conv_shift, around(X, FIVE)),
}


@pytest.mark.parametrize("kind", LAYERS)
def test_layer(kind):
    names, make, expected = LAYERS[kind]
    columns = {name: COLUMNS[name] for name in names.split()}
    layer = make(*(dense(name, each.shape[1], 1) for name, each in columns.items()))
    assert layer.size == expected.shape[1]
    Case(layer, **{name: [each[:2], each[2:]] for name, each in columns.items()}).check(expected, lengths=[[2, 1]])


def test_the_gradient_of_clip_passes_at_its_bounds():
    x = np.array([[-2.0, -1, 1, 2]])
    found = Case(L.clip(dense("x", 4), -1, 1), x=x).input_gradients()["x"]
    np.testing.assert_allclose(found, np.cos(x + 0.3) * [0, 1, 1, 0])


def test_row_l2_norm_has_no_epsilon():
    Case(L.row_l2_norm(dense("x", 2)), x=[[3e-7, 4e-7]]).check([[0.6, 0.8]], gradients=False)


def test_resize_cuts_the_whole_batch():
    case = Case(L.fc(L.resize(dense("x", 4, 1), 6), 2, bias_attr=False), x=[X[:2], X[2:]])
    case.check(np.tanh(X.reshape(2, 6) @ case.weights["___fc_layer_0__.w0"]), lengths=[])


def test_trans_turns_the_whole_batch():
    turned = L.trans(dense("x", 4, 1))
    Case(turned, x=[X[:2], X[2:]]).check(X.T, lengths=[])
    Case(L.trans(L.row_l2_norm(turned)), x=[X]).check(X / np.linalg.norm(X, axis=0))


def test_layer_types():
    x, kinds = dense("x", 4), L.LayerType
    assert (x.layer_type, L.fc(x, 2).layer_type) == (kinds.DATA, kinds.FC_LAYER)
    assert L.repeat(x, 2).layer_type == kinds.FEATURE_MAP_EXPAND_LAYER
    assert kinds.is_layer_type("rank-cost")
    assert not kinds.is_layer_type("FC_LAYER")


BAD = {
    "weight of '__scaling_layer_0__' must have size 1": lambda x, y: L.scaling(x, y),
    "slope must be a number": lambda x, y: L.slope_intercept(x, slope=y),
    "inputs of one size": L.dot_prod,
    "3 times as wide": lambda x, y: L.cos_sim(x, y, size=3),
    "num_repeats must be positive": lambda x, y: L.repeat(x, 0),
    "a list of two inputs": lambda x, y: L.interpolation([x], y),
    "min must be below max": lambda x, y: L.clip(x, 1, 1),
    "cannot read 4 numbers as 2 vectors of 3": lambda x, y: L.convex_comb(y, x, 3),
    "an odd size": L.conv_shift,
}


@pytest.mark.parametrize("message", BAD)
def test_bad_arguments(message):
    with pytest.raises((ArgumentError, TypeError), match=message):
        BAD[message](dense("x", 4), dense("y", 2))
