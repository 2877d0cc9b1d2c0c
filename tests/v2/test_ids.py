"""Layers that give ids, or choose by them."""

import numpy as np
import pytest
from v2.checks import Case, dense, ids, numbers

from oarlock.errors import ArgumentError, RunError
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


def test_sampling_id_draws_by_the_probabilities():
    case = Case(L.sampling_id(dense("p", 3, 1)), p=[[[0.2, 0, 0.8]] * 2000, [[0, 1, 0]]])
    *drawn, certain = case.result("id").ravel()
    np.testing.assert_allclose(np.bincount(drawn) / 2000, [0.2, 0, 0.8], atol=0.06)
    assert certain == 1
    assert case.lengths() == [[2000, 1]]


def test_eos():
    Case(L.eos(ids("w", 5, 1), 3), w=[[3, 0], [1, 3, 3]]).check([1, 0, 0, 1, 1], "id", lengths=[[2, 3]])


def test_multiplex():
    y, inputs = numbers(3, 4, seed=1), [ids("which", 3), dense("x", 4), dense("y", 4)]
    chosen = L.multiplex(inputs)
    Case(chosen, which=[1, 0, 1], x=X, y=y).check([y[0], X[1], y[2]])
    with pytest.raises(RunError, match="multiplex failed"):
        Case(chosen, which=[1, 2, 1], x=X, y=y).result()
    with pytest.raises(ArgumentError, match="at least two layers"):
        L.multiplex(inputs[:2])
