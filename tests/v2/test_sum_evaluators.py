import pytest
from v2.checks import dense, ids, numbers
from v2.evaluating import metrics_of

from oarlock.paddle import v2 as paddle

E = paddle.evaluator
X, W = numbers(5, 3), numbers(5, 1, low=0.5)


def test_sums():
    x, w = dense("x", 3), dense("w", 1)
    E.sum(x)
    E.sum(x, "weighted", w)
    E.sum(ids("y", 9, 1), "ids")
    E.column_sum(x)
    E.column_sum(x, "weighted column", w)
    expected = {
        "__sum_evaluator_0__": X.sum() / 5,
        "weighted": (X * W).sum() / W.sum(),
        "ids": 21 / 6,
        "__column_sum_evaluator_0__": X[:, 2].mean(),
        "weighted column": (X * W)[:, 2].sum() / W.sum(),
    }
    assert metrics_of(x=X, w=W, y=[[1, 2], [3], [4], [5], [6]]) == pytest.approx(expected, abs=1e-6)


def test_a_group_adds_its_name():
    def step(x):
        E.sum(doubled := x * 2, "mean")
        return paddle.layer.sum_cost(doubled)

    cost = paddle.layer.recurrent_group(step, dense("x", 3, 1), name="g")
    trainer = paddle.trainer.SGD(cost, paddle.parameters.create(cost), paddle.optimizer.Momentum())
    assert trainer.test(lambda: [[(X,)]]).metrics == pytest.approx({"mean@g": 2 * X.sum() / 5}, abs=1e-6)
