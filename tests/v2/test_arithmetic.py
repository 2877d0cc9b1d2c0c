"""`paddle.op`, and Python's operators on layers."""

import numpy as np
import pytest
from v2.checks import Case, dense, numbers

from oarlock.errors import ArgumentTypeError
from oarlock.paddle import v2 as paddle

X, Y, W = numbers(3, 4, low=0.2), numbers(3, 4, seed=1), numbers(3, 1)

FUNCTIONS = {
    **{name: getattr(np, name) for name in ("abs", "exp", "log", "reciprocal", "sqrt", "square", "tanh")},
    "relu": lambda x: x.clip(0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softmax": lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True),
}


@pytest.mark.parametrize("name", paddle.op.__all__)
def test_function(name):
    x, layer = X if name in ("log", "sqrt") else Y, getattr(paddle.op, name)(dense("x", 4))
    assert layer.name == f"__{name}_0__"
    Case(layer, x=x).check(FUNCTIONS[name](x), gradients=False)


def in_place(x, y, w):
    total = x + y
    total += w
    return total


@pytest.mark.parametrize(
    "expression",
    [
        lambda x, y, w: 1 + x + y + 0.5,
        lambda x, y, w: (w + x) - (y + w) * 3,
        lambda x, y, w: 2 - np.float32(3) * -x,
        lambda x, y, w: w * x + y * w,
        in_place,
    ],
)
def test_operators_mean_what_they_do_on_arrays(expression):
    Case(expression(dense("x", 4), dense("y", 4), dense("w", 1)), x=X, y=Y, w=W).check(expression(X, Y, W))


def test_operators_use_up_the_names_of_their_layers():
    x, w = dense("x", 4), dense("w", 1)
    made = [each.name for each in paddle.layer.parse_network(w * (x - w)).layers[2:]]
    assert made == ["__slope_intercept_layer_0__", "__repeat_layer_0__", "__mixed_0__", "__scaling_layer_0__"]


def test_subtracting_a_number_adds_it_with_a_warning():
    with pytest.warns(UserWarning, match=r"write `layer \+ -2`") as caught:
        layer = dense("x", 4) - 2
    assert caught[0].filename == __file__
    Case(layer, x=X).check(X + 2)


def test_operands_that_do_not_fit():
    x, y = dense("x", 4), dense("y", 2)
    with pytest.raises(ArgumentTypeError, match="sizes 4 and 2 cannot be added"):
        x + y
    with pytest.raises(ArgumentTypeError, match="cannot be multiplied"):
        x * x
    with pytest.raises(ArgumentTypeError, match="but got str"):
        x - "1"
