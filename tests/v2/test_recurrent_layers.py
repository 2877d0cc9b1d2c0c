"""The layers that run along whole sequences."""

import numpy as np
import pytest
from v2 import recurrences
from v2.checks import Case, dense, sequences
from v2.recurrences import relu, scan, sigmoid

from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.paddle import v2 as paddle

L, A = paddle.layer, paddle.activation
PLAIN, NESTED = [2, 4, 0, 1], [[1, 2], [2]]
LAYOUTS = pytest.mark.parametrize(("lengths", "reverse"), [(PLAIN, False), (PLAIN, True), (NESTED, True)])


def check(make, width, lengths, formula):
    nested, x = lengths is NESTED, sequences(lengths, width)
    case = Case(make(dense("x", width, 1 + nested)), x=x)
    expected = [formula(np.concatenate(each) if nested else each, *case.weights.values()) for each in x]
    case.check(np.concatenate(expected), lengths=[[2, 1], [1, 2, 2]] if nested else [lengths])
    return {name: each.shape for name, each in case.weights.items()}


@LAYOUTS
def test_lstmemory(lengths, reverse):
    shapes = check(lambda x: L.lstmemory(x, reverse=reverse), 12, lengths, lambda *a: recurrences.lstm(*a, reverse))
    assert shapes == {"___lstmemory_0__.w0": (3, 3, 4), "___lstmemory_0__.wbias": (1, 21)}


def test_lstmemory_activations():
    check(
        lambda x: L.lstmemory(x, size=2, act=A.Relu(), gate_act=A.Tanh(), state_act=A.Sigmoid()),
        *(8, PLAIN),
        lambda *given: recurrences.lstm(*given, act=relu, gate=np.tanh, state=sigmoid),
    )


def test_lstmemory_has_the_true_gradient_at_a_width_where_fluid_does_not():
    cost = L.square_error_cost(L.lstmemory(dense("x", 32, 1)), dense("y", 8, 1))
    case = Case(cost, x=sequences([3, 2], 32), y=sequences([3, 2], 8))
    exact = case.input_gradients()
    for name, each in case.gradients().items():
        np.testing.assert_allclose(each, exact[name].ravel(), atol=1e-5)


@LAYOUTS
def test_grumemory(lengths, reverse):
    shapes = check(lambda x: L.grumemory(x, reverse=reverse), 9, lengths, lambda *a: recurrences.gru(*a, reverse))
    assert shapes == {"___gru_0__.w0": (3, 9), "___gru_0__.wbias": (1, 9)}


def test_grumemory_activations():
    check(
        lambda x: L.grumemory(x, act=A.Relu(), gate_act=A.Tanh()),
        *(6, PLAIN),
        lambda *given: recurrences.gru(*given, act=relu, gate=np.tanh),
    )


@LAYOUTS
def test_recurrent(lengths, reverse):
    def formula(rows, weight, bias):
        return scan(lambda row, state: np.tanh(row + bias[0] + state @ weight), rows, np.zeros(3), reverse)

    shapes = check(lambda x: L.recurrent(x, reverse=reverse), 3, lengths, formula)
    assert shapes == {"___recurrent_layer_0__.w0": (3, 3), "___recurrent_layer_0__.wbias": (1, 3)}


@pytest.mark.parametrize(("act", "function"), [(A.BRelu, relu), (A.Linear, np.positive)])
def test_recurrent_takes_any_activation_and_needs_no_bias(act, function):
    def formula(rows, weight):
        return scan(lambda row, state: function(row + state @ weight), rows, np.zeros(3))

    check(lambda x: L.recurrent(x, act(), bias_attr=False), 3, PLAIN, formula)


@pytest.mark.parametrize("lengths", [PLAIN, NESTED])
def test_row_conv(lengths):
    def formula(rows, weight):
        padded = np.pad(rows, [(0, 2), (0, 0)])
        return np.tanh(sum(weight[j] * padded[j : j + len(rows)] for j in range(3)))

    assert check(lambda x: L.row_conv(x, 3, A.Tanh()), 2, lengths, formula) == {"___row_conv_layer_0__.w0": (3, 2)}


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (L.lstmemory, ArgumentError, "must be a multiple of 4, but is 6"),
        (lambda x: L.grumemory(x, size=3), ArgumentError, "must be 3 times 3, but is 6"),
        (lambda x: L.grumemory(x, gate_act=A.Exp()), ArgumentError, "gate_act must be Sigmoid"),
        (lambda x: L.grumemory(x, bias_attr=False), ArgumentError, "must have a bias"),
        (lambda x: L.recurrent(x, layer_attr=paddle.attr.Extra(drop_rate=0.5)), UnsupportedError, "drop_rate"),
        (lambda x: L.row_conv(x, 0), ArgumentError, "context_len must be positive"),
        (lambda x: Case(L.grumemory(x), x=np.ones((1, 6))).run(), ArgumentError, "sequences are needed"),
    ],
)
def test_bad_arguments(make, error, message):
    with pytest.raises(error, match=message):
        make(dense("x", 6))
