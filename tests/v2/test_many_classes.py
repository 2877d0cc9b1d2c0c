import numpy as np
import pytest
from v2.checks import Case, T, dense, ids, numbers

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


SETS = [[0, 4], [], [2], [1, 2, 3]]
LABELS = [(T.integer_value(5), Y, [[each] for each in Y]), (T.sparse_binary_vector(5), SETS, SETS)]


def expected_nce(logits, sets, chances, draws):
    o, q = 1 / (1 + np.exp(-logits)), draws * np.array(chances)
    drawn = q > 0
    of_noise = -np.log(q[drawn] / (o + q)[:, drawn]) @ q[drawn]
    return (of_noise - [np.log(row / (row + q))[each].sum() for row, each in zip(o, sets)])[:, None]


@pytest.mark.parametrize(("kind", "column", "sets"), LABELS)
def test_nce_with_one_class_to_draw(kind, column, sets):
    chances, weights = [0, 0, 1, 0, 0], numbers(4, 1)
    options = {"weight": dense("w", 1), "num_neg_samples": 3, "neg_distribution": chances, "name": "n"}
    case = Case(L.nce([dense("a", 3), dense("b", 2)], L.data("y", kind), **options), a=A, b=B, y=column, w=weights)
    w = case.weights
    case.check(expected_nce(A @ w["_n.w0"].T + B @ w["_n.w1"].T + w["_n.wbias"], sets, chances, 3) * weights)


@pytest.mark.parametrize("chances", [None, [0.5, 0.05, 0.05, 0.1, 0.3]])
@pytest.mark.parametrize(("kind", "column", "sets"), LABELS)
def test_nce_draws_from_its_distribution(kind, column, sets, chances):
    cost = L.nce(dense("a", 3), L.data("y", kind), neg_distribution=chances, bias_attr=False)
    case = Case(cost, a=np.tile(A, (2000, 1)), y=column * 2000)
    (weights,) = case.weights.values()
    costs = case.result().reshape(2000, 4)
    error = costs.mean(0) - expected_nce(A @ weights.T, sets, chances or [0.2] * 5, 10).ravel()
    assert (abs(error) < 6 * costs.std(0) / np.sqrt(2000)).all()


@pytest.mark.parametrize("layer", [L.hsigmoid, lambda *a, **k: L.nce(*a, neg_distribution=np.eye(5)[0], **k)])
def test_a_sparse_update_has_the_same_gradient(layer):
    a, y = dense("a", 3), ids("y", 5)
    plain, sparse = (
        Case(layer(a, y, param_attr=paddle.attr.Param(sparse_update=each), bias_attr=False), a=A[:1], y=Y[:1])
        for each in (False, True)
    )
    ((expected,),), ((rows, values),) = (each.run(training=True).gradients.values() for each in (plain, sparse))
    found = np.zeros_like(expected := np.array(expected))
    found[np.array(rows)] = np.array(values)
    assert 0 < len(np.array(rows)) < 4
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("chances", [[1], [0.3] * 5, [2, -1, 0, 0, 0], "flat"])
def test_nce_needs_a_distribution(chances):
    with pytest.raises(ArgumentError, match="neg_distribution must"):
        L.nce(dense("a", 3), ids("y", 5), neg_distribution=chances)
