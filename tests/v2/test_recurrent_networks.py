"""The recurrent and attention networks, and a translator made of them."""

import numpy as np
import pytest
from v2 import recurrences
from v2.checks import Case, dense, ids, numbers, sequences
from v2.recurrences import relu, scan, sigmoid, softmax

from oarlock.errors import ArgumentError
from oarlock.paddle import v2 as paddle
from oarlock.paddle.v2 import _graph

L, N, A, Param = paddle.layer, paddle.networks, paddle.activation, paddle.attr.Param
LENGTHS = [2, 4, 1]
X, VALUES, STATES = sequences(LENGTHS, 2), sequences(LENGTHS, 3, seed=1), numbers(3, 2)
EITHER_WAY = pytest.mark.parametrize("reverse", [False, True])


@EITHER_WAY
def test_simple_lstm(reverse):
    options = {"act": A.Relu(), "gate_act": A.Tanh(), "state_act": A.Sigmoid()}
    case = Case(N.simple_lstm(dense("x", 2, 1), 3, reverse=reverse, **options), x=X)
    assert list(case.weights) == ["_lstm_transform___lstm_0__.w0", "___lstm_0__.w0", "___lstm_0__.wbias"]
    matrix, *own = case.weights.values()
    case.check(
        np.concatenate([recurrences.lstm(x @ matrix, *own, reverse, act=relu, gate=np.tanh, state=sigmoid) for x in X])
    )


@EITHER_WAY
def test_lstmemory_group(reverse):
    x = sequences(LENGTHS, 8)
    options = {"name": "n", "reverse": reverse, "input_proj_bias_attr": True, "state_act": A.Sigmoid()}
    case = Case(N.lstmemory_group(dense("x", 8, 1), **options), x=x)
    names = "_n_input_recurrent@n_recurrent_group.w1", "_n_input_recurrent@n_recurrent_group.wbias"
    assert list(case.weights) == [*names, "_n@n_recurrent_group.wbias"]
    weight, *biases = case.weights.values()
    case.check(
        np.concatenate([recurrences.lstm(each, weight, np.hstack(biases), reverse, state=sigmoid) for each in x])
    )


@EITHER_WAY
@pytest.mark.parametrize(("make", "cell"), [(N.simple_gru, "_n@n_recurrent_group"), (N.simple_gru2, "_n")])
def test_simple_gru(make, cell, reverse):
    case = Case(make(dense("x", 2, 1), 3, "n", reverse, act=A.Relu(), gate_act=A.Tanh()), x=X)
    assert list(case.weights) == ["_n_transform.w0", f"{cell}.w0", f"{cell}.wbias"]
    matrix, *own = case.weights.values()
    case.check(np.concatenate([recurrences.gru(x @ matrix, *own, reverse, act=relu, gate=np.tanh) for x in X]))


def test_a_naive_gru_group_with_a_boot():
    x = sequences(LENGTHS, 6)
    options = {"gru_param_attr": Param("w"), "gru_bias_attr": False, "naive": True}
    case = Case(N.gru_group(dense("x", 6, 1), dense("boot", 2), **options), x=x, boot=STATES)
    (shared,) = case.weights.values()
    weight = np.append(np.hstack([shared, shared]), shared)
    case.check(
        np.concatenate([recurrences.gru(each, weight, np.zeros(6), start=boot) for each, boot in zip(x, STATES)])
    )


@pytest.mark.parametrize("return_seq", [False, True])
@pytest.mark.parametrize(
    ("make", "cell"), [(N.bidirectional_lstm, recurrences.lstm), (N.bidirectional_gru, recurrences.gru)]
)
def test_bidirectional(make, cell, return_seq):
    case = Case(make(dense("x", 2, 1), 2, "n", return_seq, bwd_act=A.Relu(), concat_act=A.Tanh()), x=X)
    assert list(case.weights)[1::3] == ["_n_fw.w0", "_n_bw.w0"]
    w = list(case.weights.values())
    pairs = [(cell(x @ w[0], *w[1:3]), cell(x @ w[3], *w[4:], reverse=True, act=relu)) for x in X]
    case.check(np.tanh(np.vstack([np.hstack([a, b] if return_seq else [a[-1], b[0]]) for a, b in pairs])))


def attended(matches, weight, values):
    return softmax((matches @ weight).ravel()) @ values


def attention_case(make):
    return Case(make(dense("x", 2, 1), dense("values", 3, 1), dense("state", 2)), x=X, values=VALUES, state=STATES)


def test_simple_attention():
    case = attention_case(
        lambda x, values, state: N.simple_attention(values, x, state, weight_act=A.Sigmoid(), name="n")
    )
    matrix, weight = case.weights["_n_transform.w0"], case.weights["_n_softmax.w0"]
    case.check([attended(sigmoid(state @ matrix + x), weight, values) for x, values, state in zip(X, VALUES, STATES)])


def test_dot_product_attention():
    case = attention_case(N.dot_product_attention)
    weight = case.weights["___dot_product_attention_0___softmax.w0"]
    case.check([attended(x @ state[:, None], weight, values) for x, values, state in zip(X, VALUES, STATES)])


@pytest.mark.parametrize("kind", ["dot-product attention", "additive attention"])
def test_multi_head_attention(kind):
    case = attention_case(lambda x, values, state: N.multi_head_attention(state, x, values, 3, 2, 2, kind, name="n"))

    def head(at, *inputs):
        matrices = (np.hsplit(case.weights[f"_n_{role}_proj.w0"], 2)[at] for role in ("query", "key", "value"))
        q, k, v = map(np.matmul, inputs, matrices)
        matches = np.tanh(q + k) if kind == "additive attention" else k @ q[:, None] / np.sqrt(3)
        return attended(matches, case.weights[f"_n_softmax_{at}.w0"], v)

    case.check([np.hstack([head(0, *each), head(1, *each)]) for each in zip(STATES, X, VALUES)])


def test_bad_arguments():
    x, values = dense("x", 2, 1), dense("values", 3, 1)
    with pytest.raises(ArgumentError, match="must have one size, but have 2 and 3"):
        N.simple_attention(values, x, values)
    with pytest.raises(ArgumentError, match="attention_type must be"):
        N.multi_head_attention(x, x, values, 2, 2, 2, "scaled")


def test_attention_in_a_step():
    def step(word, source):
        return L.fc([word, N.dot_product_attention(source, source, L.memory("h", 3))], 3, name="h", bias_attr=False)

    x = sequences([3, 1, 2], 2)
    case = Case(L.recurrent_group(step, [dense("x", 2, 1), L.StaticInput(dense("v", 3, 1))]), x=x, v=VALUES)
    scale, w_word, w_context = case.weights.values()

    def decoded(rows, v):
        return scan(
            lambda row, h: np.tanh(row @ w_word + attended(v @ h[:, None], scale, v) @ w_context), rows, np.zeros(3)
        )

    case.check(np.concatenate(list(map(decoded, x, VALUES))))


def test_a_state_that_runs_on_through_sub_sequences():
    """Two groups, one in the other, are then one recurrence over the whole sample."""

    def outer(sentence):
        carried = L.memory("last", 3)
        step = lambda x: L.fc([x, L.memory("h", 3, boot_layer=carried)], 3, name="h", bias_attr=False)  # noqa: E731
        L.last_seq(states := L.recurrent_group(step, sentence), name="last")
        return states

    x = sequences([[2], [1, 3, 2], [2, 1]], 2)
    case = Case(L.recurrent_group(outer, dense("x", 2, 2)), x=x)
    w_in, w_state = case.weights.values()
    expected = [scan(lambda row, h: np.tanh(row @ w_in + h @ w_state), np.vstack(each), np.zeros(3)) for each in x]
    case.check(np.concatenate(expected))


def translator(generating):
    encoded = N.simple_gru(L.embedding(ids("source", 5, 1), 8), 16, reverse=True)
    boot = L.fc(L.first_seq(encoded), 16)

    def step(source, word):
        state = L.memory("state", 16, boot_layer=boot)
        gates = L.fc([N.simple_attention(source, source, state), word], 48, A.Linear())
        return L.fc(L.gru_step(gates, state, name="state"), 5, A.Softmax())

    if generating:
        return L.beam_search(step, [L.StaticInput(encoded), L.GeneratedInput(5, "words", 8)], 0, 1, 3, 6, "decoder", 1)
    words = L.embedding(ids("previous", 5, 1), 8, param_attr=Param("words"))
    return L.classification_cost(
        L.recurrent_group(step, [L.StaticInput(encoded), words], name="decoder"), ids("next", 5, 1)
    )


def test_a_translator_learns_to_reverse_and_then_generates():
    sources = [[2], [3, 4], [4, 2, 3], [3, 3, 2], [4]]
    samples = [(each, [0, *each[::-1]], [*each[::-1], 1]) for each in sources]
    parameters = paddle.parameters.create(cost := translator(generating=False))
    paddle.trainer.SGD(cost, parameters, paddle.optimizer.Adam(learning_rate=0.03)).train(lambda: iter([samples] * 60))
    _graph.reset_graph()
    found = paddle.infer(translator(generating=True), parameters, [[each] for each in sources], field="id")
    assert found.tolist() == [token for *_, expected in samples for token in expected]
