"""Against a count of all pairs."""

import itertools

import numpy as np
import pytest
from v2.checks import dense, ids, numbers
from v2.evaluating import metrics_of

from oarlock.errors import RunError
from oarlock.paddle import v2 as paddle
from oarlock.paddle.v2.evaluator import _ranking

E = paddle.evaluator
P, W = (numbers(21, 2, low=0) * 5).round() / 5, numbers(21, 1, low=0.5)  # with ties, 0 and 1
Y, QUERIES = np.random.default_rng(0).integers(3, size=(2, 21))


def area(weights):
    pairs = np.outer(weights * (Y > 0), weights * (Y == 0))
    return (pairs * (np.sign(P[:, 1:] - P[:, 1]) + 1) / 2).sum() / pairs.sum()


@pytest.mark.parametrize("batches_kept", [2, 99])
def test_auc(batches_kept, monkeypatch):
    monkeypatch.setattr(_ranking, "_BATCHES_KEPT", batches_kept)
    p = dense("p", 2)
    E.auc(p, ids("y", 3))
    E.auc(p, dense("numbers", 1), "weighted", dense("w", 1))
    E.auc(p, ids("same", 2), "one kind")
    expected = {"__auc_evaluator_0__": area(1), "weighted": area(W.ravel()), "one kind": 0}
    assert metrics_of(p=P, y=Y, numbers=Y[:, None] + 0.5, w=W, same=Y * 0) == pytest.approx(expected)


def test_auc_needs_probabilities():
    E.auc(dense("p", 1), ids("y", 2))
    with pytest.raises(RunError, match="from 0 to 1, but got 2"):
        metrics_of(p=[[2]], y=[1])


def ratio(weights):
    totals = {-1: 0, 0: 0, 1: 0}
    for a, b in itertools.combinations(range(21), 2):
        if QUERIES[a] == QUERIES[b]:
            totals[np.sign((P[a, 1] - P[b, 1]) * (Y[a] - Y[b]))] += (weights[a] + weights[b]) / 2
    return totals[1] / totals[-1]


def test_pnpair():
    inputs = dense("p", 2), ids("y", 3), ids("q", 3)
    E.pnpair(*inputs, name="plain")
    E.pnpair(*inputs, dense("w", 1), "weighted")
    assert metrics_of(p=P, y=Y, q=QUERIES, w=W) == pytest.approx(
        {"plain": ratio([1] * 21), "weighted": ratio(W.ravel())}
    )


def test_pnpair_without_wrong_pairs():
    E.pnpair(dense("p", 1), ids("y", 3), ids("q", 1), name="n")
    assert metrics_of(p=[[1], [2], [3]], y=[0, 1, 2], q=[0, 0, 0]) == {"n": 3}
