import numpy as np
import pytest
from v2.checks import Case, dense, ids, numbers

from oarlock.errors import ArgumentError
from oarlock.paddle import v2 as paddle

L = paddle.layer
A, B, Y = numbers(4, 3), numbers(4, 2), [0, 4, 2, 3]


def tree_costs(logits, classes):
    costs = np.zeros((len(Y), 1))
    for row, label in enumerate(Y):
        code = label + classes
        for level in range((classes - 1).bit_length()):
            z = logits[row, (code >> level + 1) - 1] if level < code.bit_length() - 1 else 0
            costs[row] += np.logaddexp(0, z) - (code >> level & 1) * z
    return costs


def test_hsigmoid_of_two_inputs():
    case = Case(L.hsigmoid([dense("a", 3), dense("b", 2)], ids("y", 5), name="h"), a=A, b=B, y=Y)
    w = case.weights
    case.check(tree_costs(A @ w["_h.w0"].T + B @ w["_h.w1"].T + w["_h.wbias"], 5))


def test_hsigmoid_without_bias():
    case = Case(L.hsigmoid(dense("a", 3), ids("y", 5), num_classes=8, bias_attr=False), a=A, y=Y)
    (weights,) = case.weights.values()
    case.check(tree_costs(A @ weights.T, 8))


def test_hsigmoid_needs_a_tree():
    with pytest.raises(ArgumentError, match="more than 2 classes"):
        L.hsigmoid(dense("a", 3), ids("y", 2))
