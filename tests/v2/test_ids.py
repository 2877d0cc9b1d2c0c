"""Layers that give ids, or choose by them."""

import numpy as np
from v2.checks import Case, dense, numbers

from oarlock.paddle import v2 as paddle

L = paddle.layer
X = numbers(3, 4)


def test_max_id():
    case = Case(L.max_id(dense("x", 4, 1)), x=[X[:2], X[2:]])
    case.check(X.argmax(1), "id", lengths=[[2, 1]])
    case.check(X.max(1, keepdims=True), "prob")


def test_max_id_gives_as_many_as_the_beam_size(monkeypatch):
    monkeypatch.setattr(paddle._flags, "_flags", {})
    paddle.init(beam_size=2)
    case = Case(L.max_id(dense("x", 4)), x=X)
    case.check(np.argsort(-X)[:, :2], "id")
    case.check(-np.sort(-X)[:, :2], "prob")
