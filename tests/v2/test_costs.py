"""Costs with one value for each row."""

import numpy as np
from v2.checks import Case, dense, ids, numbers

from oarlock.paddle import v2 as paddle

L = paddle.layer
X, P, W, Y = numbers(4, 3, low=-3, high=3), numbers(4, 3, low=0.1, high=0.9), numbers(4, 1), [2, 0, 1, 1]


def by_row(x):
    return x.sum(1, keepdims=True)


def test_cross_entropy():
    case = Case(L.cross_entropy_cost(dense("p", 3), ids("y", 3), weight=dense("w", 1)), p=P, y=Y, w=W)
    case.check(-np.log(P[range(4), Y])[:, None] * W)


def test_sum():
    Case(L.sum_cost(dense("x", 3)), x=X).check(by_row(X))
