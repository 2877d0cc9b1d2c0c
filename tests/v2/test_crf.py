"""Against the scores of all paths."""

import itertools

import numpy as np
import pytest
from v2.checks import Case, dense, ids, numbers, sequences

from oarlock.errors import ArgumentError
from oarlock.paddle import v2 as paddle

L = paddle.layer
X, TAGS = sequences([3, 1, 2], 3), [[0, 2, 1], [1], [2, 2]]


def scores(x, w):
    return {
        path: w[0, path[0]] + w[1, path[-1]] + x[range(len(x)), path].sum() + w[2:][path[:-1], path[1:]].sum()
        for path in itertools.product(range(3), repeat=len(x))
    }


def costs(w):
    found = [scores(x, w) for x in X]
    return np.array([[np.logaddexp.reduce(list(each.values())) - each[tuple(y)]] for each, y in zip(found, TAGS)])


def test_crf():
    cost = L.crf(dense("x", 3, 1), ids("y", 3, 1))
    case = Case(cost, x=X, y=TAGS)
    case.check(costs(case.weights["___crf_layer_0__.w0"]), lengths=[])
    assert (cost.size, case.topology.get_layer_proto(cost.name).size) == (1, 3)


def test_crf_weighs_sequences():
    weights = numbers(3, 1)
    case = Case(L.crf(dense("x", 3, 1), ids("y", 3, 1), weight=dense("w", 1), name="c"), x=X, y=TAGS, w=weights)
    case.check(costs(case.weights["_c.w0"]) * weights)


def test_a_nested_sample_is_one_chain():
    x, y = [[X[0][:1], X[0][1:]], [X[1]], [X[2]]], [[[0], [2, 1]], [[1]], [[2, 2]]]
    case = Case(L.crf(dense("x", 3, 2), ids("y", 3, 2), name="c"), x=x, y=y)
    case.check(costs(case.weights["_c.w0"]))


@pytest.mark.parametrize("labelled", [False, True])
def test_decoding(labelled):
    case = Case(L.crf_decoding(dense("x", 3, 1), 3, ids("y", 3, 1) if labelled else None, name="d"), x=X, y=TAGS)
    found = [scores(x, case.weights["_d.w0"]) for x in X]
    best = np.concatenate([max(each, key=each.get) for each in found])
    case.check(best, field="id", lengths=[[3, 1, 2]])
    if labelled:
        case.check((best != np.concatenate(TAGS))[:, None], gradients=False)


def test_sizes_must_agree():
    x = dense("x", 3, 1)
    with pytest.raises(ArgumentError, match=r"one size, but theirs are \[3, 4\]"):
        L.crf(x, ids("y", 4, 1))
    with pytest.raises(ArgumentError, match="size 4, but its input scores 3 tags"):
        L.crf_decoding(x, 4)
