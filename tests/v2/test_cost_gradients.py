"""Each cost starts its own gradient, and some change what other layers have sent to their input."""

import numpy as np
import pytest
from v2.checks import Case, dense, ids, numbers

from oarlock.paddle import v2 as paddle

L = paddle.layer
X, Y = numbers(4, 3), numbers(4, 3, seed=1)
SLOPE = 2 * (X - Y)


def assert_gradient(case, expected):
    np.testing.assert_allclose(case.input_gradients()["x"], expected, atol=1e-6)


def trained_once(cost, extra_layers=None):
    """The reported cost, and the step of the weights of the layer 'h', which start as the identity."""
    parameters = paddle.parameters.create([cost, *(extra_layers or [])])
    parameters.set("_h.w0", np.eye(3, dtype="float32"))
    trainer = paddle.trainer.SGD(cost, parameters, paddle.optimizer.Momentum(learning_rate=1), extra_layers)
    events = []
    trainer.train(lambda: [list(zip(X, Y))], event_handler=events.append)
    return events[-2].cost, np.eye(3) - parameters.get("_h.w0").reshape(3, 3)


def hidden():
    return L.fc(dense("x", 3), 3, paddle.activation.Linear(), "h", bias_attr=False)


def test_arithmetic_changes_only_the_reported_cost():
    reported, step = trained_once(L.square_error_cost(hidden(), dense("y", 3)) * 0.25 + 1)
    assert reported == pytest.approx(((X - Y) ** 2).sum() / 4 * 0.25 + 1)
    np.testing.assert_allclose(step, X.T @ SLOPE, atol=1e-5)


def test_an_extra_cost_trains_without_being_reported():
    h = hidden()
    reported, step = trained_once(L.square_error_cost(h, dense("y", 3)), [L.sum_cost(h)])
    assert reported == pytest.approx(((X - Y) ** 2).sum() / 4)
    np.testing.assert_allclose(step, X.T @ (SLOPE + 1), atol=1e-5)


def test_coeff_changes_only_the_gradient():
    reported, step = trained_once(L.square_error_cost(hidden(), dense("y", 3), coeff=3))
    assert reported == pytest.approx(((X - Y) ** 2).sum() / 4)
    np.testing.assert_allclose(step, 3 * X.T @ SLOPE, atol=1e-5)


def test_a_cost_of_a_cost_sends_nothing_back():
    assert_gradient(Case(L.sum_cost(L.square_error_cost(dense("x", 3), dense("y", 3))), x=X, y=Y), SLOPE)


@pytest.mark.parametrize("coeff", [0, 0.5])
def test_coeff_scales_only_its_own_cost(coeff):
    x = dense("x", 3)
    costs = [L.sum_cost(x * 7), L.square_error_cost(x, dense("y", 3), coeff=coeff), L.sum_cost(x * 5)]
    assert_gradient(Case(costs, x=X, y=Y), 12 + coeff * SLOPE)


@pytest.mark.parametrize(
    ("layer", "label"),
    [
        (L.cross_entropy_cost, ids),
        (L.cross_entropy_with_selfnorm_cost, ids),
        (L.multi_binary_label_cross_entropy_cost, ids),
        (L.huber_classification_cost, ids),
        (L.smooth_l1_cost, dense),
        (L.huber_regression_cost, dense),
    ],
)
def test_other_costs_have_a_coeff(layer, label):
    x, y, columns = dense("x", 1), label("y", 1), {"x": [[0.3], [0.6]], "y": [[0], [0]] if label is dense else [0, 0]}
    plain = Case(layer(x, y), **columns).input_gradients()["x"]
    assert plain.all()
    assert_gradient(Case(layer(x, y, coeff=3), **columns), 3 * plain)


def test_a_crf_scales_only_its_own():
    x, y, shared, columns = dense("x", 3, 1), ids("y", 3, 1), paddle.attr.Param("w"), {"x": [X], "y": [[0, 2, 1, 1]]}
    plain = Case(L.crf(x, y, param_attr=shared), **columns).input_gradients()
    case = Case([L.crf(x, y, param_attr=shared, coeff=3), L.sum_cost(x)], **columns)
    assert_gradient(case, 3 * plain["x"] + 1)
    np.testing.assert_allclose(case.input_gradients()["w"], 3 * plain["w"])


def test_warp_ctc_adds_to_what_other_layers_send():
    x, y, columns = dense("x", 3, 1), ids("y", 2, 1), {"x": [X], "y": [[1]]}
    plain = Case(L.warp_ctc(x, y), **columns).input_gradients()["x"]
    assert_gradient(Case([L.sum_cost(x * 7), L.warp_ctc(x, y), L.sum_cost(x * 5)], **columns), 12 + plain)
