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
}
X, Y, W, WIDE, ODD = COLUMNS.values()


def cosines(a, b):
    return (a * b).sum(1, keepdims=True) / np.sqrt((a * a).sum(1, keepdims=True) * (b * b).sum(1, keepdims=True))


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
}


@pytest.mark.parametrize("kind", LAYERS)
def test_layer(kind):
    names, make, expected = LAYERS[kind]
    columns = {name: COLUMNS[name] for name in names.split()}
    layer = make(*(dense(name, each.shape[1], 1) for name, each in columns.items()))
    assert layer.size == expected.shape[1]
    Case(layer, **{name: [each[:2], each[2:]] for name, each in columns.items()}).check(expected, lengths=[[2, 1]])


BAD = {
    "weight of '__scaling_layer_0__' must have size 1": lambda x, y: L.scaling(x, y),
    "slope must be a number": lambda x, y: L.slope_intercept(x, slope=y),
    "inputs of one size": L.dot_prod,
    "3 times as wide": lambda x, y: L.cos_sim(x, y, size=3),
    "num_repeats must be positive": lambda x, y: L.repeat(x, 0),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_arguments(message):
    with pytest.raises((ArgumentError, TypeError), match=message):
        BAD[message](dense("x", 4), dense("y", 2))
