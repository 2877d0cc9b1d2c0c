import itertools

import numpy as np
import pytest
from v2.checks import Case, dense, ids, numbers, sequences

from oarlock.errors import ArgumentError, RunError
from oarlock.paddle import v2 as paddle

L = paddle.layer
A, B, W = (numbers(3, 1, seed=each) for each in range(3))


@pytest.mark.parametrize(("label", "column"), [(ids, [0, 1, 1]), (dense, [[0], [0.5], [1]])])
def test_rank_cost(label, column):
    cost = L.rank_cost(dense("a", 1), dense("b", 1), label("y", 1), dense("w", 1))
    expected = np.log1p(np.exp(A - B)) - np.reshape(column, (3, 1)) * (A - B)
    Case(cost, a=A, b=B, y=column, w=W).check(expected * W)


def test_rank_cost_has_a_coeff():
    case = Case(L.rank_cost(dense("a", 1), dense("b", 1), ids("y", 1), coeff=5), a=[[0]], b=[[0]], y=[0])
    np.testing.assert_allclose(case.input_gradients()["a"], [[5 / 2]])


def test_rank_cost_clamps_only_its_value():
    case = Case(L.rank_cost(dense("a", 1), dense("b", 1), ids("y", 1)), a=[[99], [-99]], b=[[0], [0]], y=[0, 1])
    case.check([[40], [40]], gradients=False)
    np.testing.assert_allclose(case.input_gradients()["a"], [[1], [-1]])


def dcg(scores, ranks):
    return sum((2**each - 1) / np.log(at + 2) for at, each in enumerate(scores[:ranks]))


def lambdas(p, s, ranks, sorted_ranks):
    order, found = np.argsort(-s, kind="stable"), np.zeros(len(p))
    for (i, a), (j, b) in itertools.combinations(enumerate(order), 2):
        if i < sorted_ranks:
            change = abs((2 ** s[a] - 2 ** s[b]) * (1 / np.log(i + 2) - (j < sorted_ranks) / np.log(j + 2)))
            found[[a, b]] += np.array([-1, 1]) * change / (1 + np.exp(p[a] - p[b])) / dcg(s[order], ranks)
    return found


@pytest.mark.parametrize("options", [{}, {"NDCG_num": 2}, {"NDCG_num": 2, "max_sort_size": 3}])
def test_lambda_cost(options):
    x, scores = sequences([6, 5], 1), [np.array([0.0, 3, 1, 2, 1, 0.5]), np.array([1.0, 0, 0, 4, 2])]
    case = Case(L.lambda_cost(dense("x", 1, 1), dense("s", 1, 1), **options), x=x, s=[s[:, None] for s in scores])
    lists, ranks = [(p.ravel(), s) for p, s in zip(x, scores)], options.get("NDCG_num", 5)
    ndcg = [dcg(s[np.argsort(-p)], ranks) / dcg(np.sort(s)[::-1], ranks) for p, s in lists]
    case.check(np.repeat(ndcg, [6, 5])[:, None], lengths=[[6, 5]], gradients=False)
    expected = np.concatenate([lambdas(*each, ranks, options.get("max_sort_size", 99)) for each in lists])
    np.testing.assert_allclose(case.input_gradients()["x"].ravel(), expected, atol=1e-6)


def test_lambda_cost_needs_lists_with_an_ndcg():
    x, s = dense("x", 1, 1), dense("s", 1, 1)
    with pytest.raises(RunError, match="list 0 has 3 items, but NDCG_num is 5"):
        Case(L.lambda_cost(x, s), x=[A], s=[B]).result()
    with pytest.raises(RunError, match="list 1 has too few positive scores"):
        Case(L.lambda_cost(x, s, NDCG_num=2), x=[A, A], s=[abs(B), B * 0]).result()
    with pytest.raises(ArgumentError, match="at least NDCG_num"):
        L.lambda_cost(x, s, max_sort_size=4)
