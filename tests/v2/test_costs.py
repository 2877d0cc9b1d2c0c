"""Costs with one value for each row."""

import numpy as np
import pytest
from v2.checks import Case, T, dense, ids, numbers, sequences

from oarlock.errors import ArgumentError, ArgumentTypeError, RunError
from oarlock.paddle import v2 as paddle

L = paddle.layer
X, P, W, Y = numbers(4, 3, low=-3, high=3), numbers(4, 3, low=0.1, high=0.9), numbers(4, 1), [2, 0, 1, 1]
TARGET = numbers(4, 3, seed=1)


def by_row(x):
    return x.sum(1, keepdims=True)


def test_cross_entropy():
    case = Case(L.cross_entropy_cost(dense("p", 3), ids("y", 3), weight=dense("w", 1)), p=P, y=Y, w=W)
    case.check(-np.log(P[range(4), Y])[:, None] * W)


def test_classification_of_sequences():
    x = sequences([3, 1], 2)
    scores = L.fc(dense("x", 2, 1), 3, paddle.activation.Softmax(), "s", bias_attr=False)
    case = Case(L.classification_cost(scores, ids("y", 3, 1)), x=x, y=[Y[:3], Y[3:]])
    logits = np.concatenate(x) @ case.weights["_s.w0"]
    case.check(np.log(by_row(np.exp(logits))) - logits[range(4), Y][:, None], lengths=[[3, 1]])


@pytest.mark.parametrize("options", [{}, {"softmax_selfnorm_alpha": 2}])
def test_selfnorm(options):
    case = Case(L.cross_entropy_with_selfnorm_cost(dense("p", 3), ids("y", 3), **options), p=P, y=Y)
    alpha = options.get("softmax_selfnorm_alpha", 0.1)
    case.check(-np.log(P[range(4), Y][:, None] / by_row(P)) + alpha * np.log(by_row(P)) ** 2)


SETS = np.array([[1, 0, 1], [0, 0, 0], [0, 1, 0], [1, 1, 1]])


@pytest.mark.parametrize(
    ("kind", "column", "present"),
    [
        (T.integer_value(3), Y, np.eye(3)[Y]),
        (T.dense_vector(3), SETS * 0.1 + 0.5, SETS),
        (T.sparse_binary_vector(3), [[0, 2], [], [1], [0, 1, 2]], SETS),
        (T.sparse_float_vector(3), [[(0, 0.1), (2, 9)], [], [(1, -1)], [(0, 1), (1, 1), (2, 1)]], SETS),
    ],
)
def test_multi_binary_label(kind, column, present):
    case = Case(L.multi_binary_label_cross_entropy_cost(dense("p", 3), L.data("y", kind)), p=P, y=column)
    case.check(-by_row(np.log(np.where(present, P, 1 - P))))


def test_certain_answers_cost_nothing():
    case = Case(L.multi_binary_label_cross_entropy_cost(dense("p", 3), dense("y", 3)), p=SETS, y=SETS)
    case.check(np.zeros((4, 1)), gradients=False)


def huber(d, delta):
    return np.where(abs(d) <= delta, d * d / 2, delta * (abs(d) - delta / 2))


@pytest.mark.parametrize(
    ("layer", "options", "expected"),
    [
        (L.square_error_cost, {}, (X - TARGET) ** 2),
        (L.smooth_l1_cost, {}, huber(X - TARGET, 1)),
        (L.huber_regression_cost, {}, huber(X - TARGET, 1)),
        (L.huber_regression_cost, {"delta": 2}, huber(X - TARGET, 2)),
    ],
)
def test_regression(layer, options, expected):
    case = Case(layer(dense("x", 3), dense("y", 3), **options), x=X, y=TARGET)
    case.check(by_row(expected))
    assert list(case.input_gradients()) == ["x"]


def test_huber_classification():
    case = Case(L.huber_classification_cost(dense("x", 1), ids("y", 1)), x=[[-2], [0.5], [0.5], [-3]], y=[1, 1, 0, 0])
    case.check([[8], [0.25], [2.25], [0]])


def test_sum():
    Case(L.sum_cost(dense("x", 3)), x=X).check(by_row(X))


def test_a_weight_needs_the_rows_of_its_cost():
    cost = L.cross_entropy_cost(dense("p", 3, 1), ids("y", 3, 1), weight=dense("w", 1))
    with pytest.raises(RunError, match="the cost has 4 rows, but its weight has 1"):
        Case(cost, p=[P], y=[Y], w=W[:1]).result()


def test_bad_arguments():
    x, wide, y = dense("x", 3), dense("wide", 4), ids("y", 3)
    with pytest.raises(ArgumentError, match="compares 3 numbers with a label of 4"):
        L.smooth_l1_cost(x, wide)
    for layer in (L.square_error_cost, L.huber_regression_cost, L.multi_binary_label_cross_entropy_cost):
        with pytest.raises(ArgumentError, match=r"test_costs.py.*compares 3 \w+ with a label of 4"):
            Case(layer(x, wide), x=X, wide=numbers(4, 4)).result()
    with pytest.raises(ArgumentError, match="delta must be positive"):
        L.huber_regression_cost(x, x, delta=0)
    with pytest.raises(ArgumentError, match="input must have size 1"):
        L.huber_classification_cost(x, y)
    with pytest.raises(ArgumentError, match="weight must have size 1"):
        L.cross_entropy_cost(x, y, weight=x)
    with pytest.raises(ArgumentTypeError, match="coeff must be a number"):
        L.cross_entropy_cost(x, y, coeff="2")
    with pytest.raises(ArgumentTypeError, match="evaluator must be"):
        L.classification_cost(L.fc(x, 3, paddle.activation.Softmax()), y, evaluator=paddle.evaluator.sum)
