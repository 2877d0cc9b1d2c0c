"""Each update rule against its formula, on a linear model whose summed gradient NumPy can give."""

import io

import numpy as np
import pytest
from v2.checks import T, dense, numbers

from oarlock.errors import ArgumentError
from oarlock.paddle import v2 as paddle

L, O, Param = paddle.layer, paddle.optimizer, paddle.attr.Param  # noqa: E741
BATCHES = [(numbers(4, 3, seed=at), numbers(4, 2, seed=at)) for at in range(5)]
START = numbers(3, 2, seed=9)


class Linear:
    def __init__(self, optimizer, data_type=None, **attrs):
        x = L.data("x", data_type or T.dense_vector(3))
        out = L.fc(x, 2, paddle.activation.Linear(), param_attr=Param("w", **attrs), bias_attr=False)
        cost = L.square_error_cost(out, dense("y", 2))
        self.parameters = paddle.parameters.create(cost)
        self.parameters.set("w", START)
        self.trainer = paddle.trainer.SGD(cost, self.parameters, optimizer)

    def train(self, batches=BATCHES, passes=1):
        self.trainer.train(lambda: (list(zip(*each)) for each in batches), passes)
        return self.parameters.get("w").reshape(3, 2)

    def saved(self):
        file = io.BytesIO()
        self.trainer.save_parameter_to_tar(file)
        return paddle.parameters.Parameters.from_tar(io.BytesIO(file.getvalue())).get("w")


def gradient(w, batch):
    x, y = batch
    return 2 * x.T @ (x @ w - y)


def share(name, s, g, t, rho=0.9, epsilon=1e-3):
    """r, the factor on the rate."""
    if name == "Momentum":
        return 1
    if name == "AdaGrad":
        s["a"] += g**2
        return 1 / np.sqrt(s["a"] + 1e-6)
    s["a"] = rho * s["a"] + (1 if t == 1 and name != "AdaDelta" else 1 - rho) * g**2
    if name == "AdaDelta":
        r = np.sqrt((s["u"] + epsilon) / (s["a"] + epsilon))
        s["u"] = rho * s["u"] + (1 - rho) * (r * g) ** 2
        return r
    s["m"] = rho * s["m"] + (1 - rho) * g
    return 1 / np.sqrt(s["a"] - s["m"] ** 2 * (name == "RMSProp") + epsilon)


def expected(name, rate, mu=0.0, l2=0.0, l1=0.0, limit=np.inf, w=START, s=None):
    s = s if s is not None else {}
    s.update({key: s.get(key, 0.0) for key in "amuv"})
    for t, batch in enumerate(BATCHES, 1):
        g, eta, r = gradient(w.astype(float), batch).clip(-limit, limit), rate(4 * t), 1
        if name.startswith("Adam"):
            g = g + (0 if l1 else l2) * w
            s["m"] = 0.8 * s["m"] + 0.2 * g
            s["a"], s["u"] = 0.9 * s["a"] + 0.1 * g**2, np.maximum(0.9 * s["u"], abs(g))
            scale = np.sqrt(1 - 0.9**t) / (np.sqrt(s["a"]) + 1e-2) if name == "Adam" else 1 / s["u"]
            w = w - eta * scale * s["m"] / (1 - 0.8**t)
        else:
            r = share(name, s, g, t)
            s["v"] = mu * s["v"] - eta * r * (g + (0 if l1 else l2) * w)
            w = w + s["v"]
        if l1:
            w = np.sign(w) * (abs(w) - eta * r * l1).clip(0) / (1 + eta * r * l2)
    return w


ADA = {"rho": 0.9, "epsilon": 1e-3}
OPTIONS = {
    "Momentum": {},
    "AdaGrad": {},
    "DecayedAdaGrad": ADA,
    "RMSProp": ADA,
    "AdaDelta": ADA,
    "Adam": {"beta1": 0.8, "beta2": 0.9, "epsilon": 1e-2},
    "Adamax": {"beta1": 0.8, "beta2": 0.9},
}


def make(name, **options):
    return getattr(O, name)(**OPTIONS[name], learning_rate=0.05, **options)


def close(got, wanted):
    np.testing.assert_allclose(got, wanted, rtol=2e-5, atol=2e-6)


@pytest.mark.parametrize("name", OPTIONS)
def test_with_a_schedule_momentum_decay_and_clipping(name):
    shared = {"regularization": O.L2Regularization(0.3), "gradient_clipping_threshold": 1.5}
    optimizer = make(name, learning_rate_decay_a=0.1, learning_rate_decay_b=0.75, **shared)
    got = Linear(optimizer, momentum=0.5, learning_rate=2).train()
    close(got, expected(name, lambda n: 0.1 * (1 + 0.1 * n) ** -0.75, mu=0.5, l2=0.3, limit=1.5))


@pytest.mark.parametrize("name", OPTIONS)
def test_l1_comes_after_the_step(name):
    close(Linear(make(name), l1_rate=0.8, l2_rate=0.3).train(), expected(name, lambda n: 0.05, l1=0.8, l2=0.3))


@pytest.mark.parametrize("name", ["Adam", "RMSProp"])
def test_a_second_call_restarts_the_count_and_keeps_the_moments(name):
    model, state = Linear(make(name)), {}
    model.train()
    close(model.train(), expected(name, lambda n: 0.05, w=expected(name, lambda n: 0.05, s=state), s=state))


@pytest.mark.parametrize(
    ("schedule", "a", "b", "factor"),
    [
        ("constant", 1, 1, lambda n: 1),
        ("caffe_poly", 14, 2, lambda n: max(1 - n / 14, 0) ** 2),
        ("exp", 0.5, 6, lambda n: 0.5 ** (n / 6)),
        ("discexp", 0.5, 6, lambda n: 0.5 ** (n // 6)),
        ("linear", 0.003, 0.01, lambda n: max(1 - 0.06 * n, 0.2)),
        ("manual", 0, 0, lambda n: 1 if n <= 8 else 0.5),
        ("pass_manual", 0, 0, lambda n: 1),
    ],
)
def test_schedule(schedule, a, b, factor):
    constants = {"learning_rate_decay_a": a, "learning_rate_decay_b": b, "learning_rate_args": "8:1,12:0.5"}
    got = Linear(make("Momentum", learning_rate_schedule=schedule, **constants)).train()
    close(got, expected("Momentum", lambda n: 0.05 * factor(n)))


def test_another_optimizers_options_do_not_count():
    O.Momentum(0.5, regularization=O.L2Regularization(0.3), gradient_clipping_threshold=1)
    optimizer = make("AdaGrad")
    O.Momentum(0.5, regularization=O.L2Regularization(0.3), gradient_clipping_threshold=1)
    close(Linear(optimizer).train(), expected("AdaGrad", lambda n: 0.05))


def test_a_parameters_own_options_win_even_if_they_are_0():
    optimizer = make("Momentum", momentum=0.5, regularization=O.L2Regularization(0.3), gradient_clipping_threshold=9)
    got = Linear(optimizer, gradient_clipping_threshold=0.5, l2_rate=0, momentum=0).train()
    close(got, expected("Momentum", lambda n: 0.05, limit=0.5))


def test_pruning_keeps_the_largest():
    got, w = Linear(make("Momentum"), update_hooks=paddle.attr.Hook("pruning", 0.5)).train(), START
    mask = abs(w) > np.median(abs(w))
    for batch in BATCHES:
        w = (w - 0.05 * gradient(w * mask, batch)) * mask
    close(got, w)


def test_the_average_is_saved_but_not_trained_with():
    model = Linear(make("Momentum", model_average=O.ModelAverage(0.5, max_average_window=3)))
    got, history = model.train(passes=2), [START]
    for batch in BATCHES * 2:
        history.append(history[-1] - 0.05 * gradient(history[-1], batch))
    # Windows close after steps 3, 6 and 9.
    close(model.saved(), np.mean(history[7:], 0))
    close(got, history[-1])
    close(model.parameters.get("w"), history[-1].ravel())


SEEN = [[0], [0, 2], [1], [1], [0, 1]]


@pytest.mark.parametrize("name", ["Momentum", "AdaGrad", "DecayedAdaGrad", "RMSProp"])
def test_a_sparse_update_steps_only_the_rows_that_it_sees(name):
    batches = [([rows], y[:1]) for rows, (_, y) in zip(SEEN, BATCHES)]
    got = Linear(make(name), T.sparse_binary_vector(3), sparse_update=True, l2_rate=0.3).train(batches)
    w, last, r = START.astype(float), [0] * 3, [1] * 3
    states = [dict.fromkeys("am", 0.0) for _ in range(3)]
    for t, (rows, (_, y)) in enumerate(zip(SEEN, BATCHES), 1):
        g = 2 * (w[rows].sum(0) - y[0])
        for row in rows:
            if name != "AdaGrad":
                states[row] = {key: each * 0.9 ** (t - last[row] - 1) for key, each in states[row].items()}
            r[row] = share(name, states[row], g, 1 if last[row] == 0 else 2)
            w[row] = (w[row] - 0.05 * r[row] * g) / (1 + 0.05 * r[row] * 0.3 * (t - last[row]))
            last[row] = t
    close(got, [w[row] / (1 + 0.05 * r[row] * 0.3 * (5 - last[row])) for row in range(3)])


def test_sparse_momentum_is_the_dense_one():
    batches = [([[(column, x[at, column]) for column in range(3)] for at in range(4)], y) for x, y in BATCHES]
    got = Linear(make("Momentum", momentum=0.5, sparse=True), T.sparse_float_vector(3), sparse_update=True).train(
        batches
    )
    close(got, expected("Momentum", lambda n: 0.05, mu=0.5))


def test_a_static_parameter_stays():
    with pytest.warns(UserWarning, match="nothing is trained"):
        np.testing.assert_array_equal(Linear(make("Adam"), is_static=True).train(), START)


@pytest.mark.parametrize(
    ("name", "attrs", "cause"),
    [
        ("Adam", {"sparse_update": True}, "adam cannot"),
        ("Momentum", {"l1_rate": 1, "momentum": 0.9}, "momentum must be 0"),
    ],
)
def test_what_v2_aborted_on_is_refused(name, attrs, cause):
    with pytest.raises(ArgumentError, match=cause):
        Linear(make(name), **attrs)
