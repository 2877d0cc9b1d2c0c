"""recurrent_group, memories and the steps of cells."""

import numpy as np
import pytest
from v2 import recurrences
from v2.checks import Case, T, dense, ids, numbers, sequences
from v2.recurrences import gru_cell, lstm_cell, relu, scan, sigmoid, softmax

from oarlock.errors import ArgumentError, ArgumentTypeError, OarlockError
from oarlock.paddle import v2 as paddle

L, A, Param = paddle.layer, paddle.activation, paddle.attr.Param
LENGTHS, NESTED = [2, 4, 0, 1], [[2], [1, 3, 2], [2, 1]]
X, BOOT = sequences(LENGTHS, 2), numbers(4, 3)
EITHER_WAY = pytest.mark.parametrize("reverse", [False, True])


def rnn(*inputs, name="h", **boot):
    return L.fc([*inputs, L.memory(name, 3, **boot)], 3, name=name, bias_attr=False)


def expected_rnn(rows, w_in, w_state, start=(0, 0, 0), reverse=False):
    return scan(lambda row, state: np.tanh(row @ w_in + state @ w_state), rows, np.array(start), reverse)


def in_loops(case):
    return [op.type for block in case.machine.built(False, {}).program.blocks[1:] for op in block.ops]


@EITHER_WAY
def test_a_memory_is_the_previous_step(reverse):
    case = Case(L.recurrent_group(rnn, dense("x", 2, 1), reverse), x=X)
    assert list(case.weights) == ["_h@__recurrent_group_0__.w0", "_h@__recurrent_group_0__.w1"]
    expected = [expected_rnn(each, *case.weights.values(), reverse=reverse) for each in X]
    case.check(np.concatenate(expected), lengths=[LENGTHS])


def test_the_names_of_the_layers():
    def step(x, static):
        state = L.memory(None, 2)
        named = L.memory(None, 2, memory_name="other")
        L.fc(x, 5, name="unused")
        state.set_input(out := L.fc([x, static, state, named, L.memory("h", 2)], 2, name="h"))
        named.set_input(x)
        return out

    out = L.recurrent_group(step, [dense("x", 2, 1), L.StaticInput(dense("s", 2))], name="g")
    layers = {each.name: each for each in L.parse_network(out).layers}
    inner = ["x@g", "__memory_0__@g", "__memory_1__@g", "other@g", "h+delay1@g"]
    assert list(layers) == ["x", "s", "g", *inner, "h@g", "h"]
    assert [each.input_layer_name for each in layers["h@g"].inputs] == inner


def test_other_inputs_reach_the_step_as_they_are():
    def step(name, x, options):
        return rnn(x, name=name, **options)

    case = Case(L.recurrent_group(step, ["state", dense("x", 2, 1), {}], name="g"), x=X)
    weights = case.weights["_state@g.w0"], case.weights["_state@g.w1"]
    case.check(np.concatenate([expected_rnn(each, *weights) for each in X]))
    with pytest.raises(ArgumentTypeError, match="input must have a layer"):
        L.recurrent_group(rnn, [3])


def test_boot_layer():
    boot = dense("boot", 3)
    case = Case(L.recurrent_group(lambda x: rnn(x, boot_layer=boot), dense("x", 2, 1)), x=X, boot=BOOT)
    case.check(np.concatenate([expected_rnn(each, *case.weights.values(), start) for each, start in zip(X, BOOT)]))


def test_boot_bias():
    options = {"boot_bias": Param(), "boot_bias_active_type": A.Sigmoid()}
    case = Case(L.recurrent_group(lambda x: rnn(x, **options), dense("x", 2, 1), name="g"), x=X)
    start = sigmoid(case.weights["_h+delay1@g.wbias"][0])
    case.check(np.concatenate([expected_rnn(x, case.weights["_h@g.w0"], case.weights["_h@g.w1"], start) for x in X]))


@EITHER_WAY
def test_a_memory_of_ids(reverse):
    def step(word):
        previous = L.memory(None, 5, boot_with_const_id=4)
        previous.set_input(word)
        return L.embedding(previous, 2)

    case = Case(L.recurrent_group(step, ids("words", 5, 1), reverse), words=[[1, 2], [0, 3, 1]])
    (table,) = case.weights.values()
    case.check(table[[2, 4, 3, 1, 4] if reverse else [4, 1, 4, 0, 3]])


def test_a_memory_of_sequences():
    def step(_):
        return L.fc(L.memory("h", 2, boot_layer=boot), 2, name="h", bias_attr=False)

    boot, starts = dense("boot", 2, 1), sequences([3, 1], 2)
    case = Case(L.recurrent_group(step, dense("x", 2, 1)), x=X[:2], boot=starts)
    (weight,) = case.weights.values()
    expected = [scan(lambda _, state: np.tanh(state @ weight), x, start) for x, start in zip(X, starts)]
    case.check(np.concatenate([each.reshape(-1, 2) for each in expected]), lengths=[[2, 4], [3, 3, 1, 1, 1, 1]])


@pytest.mark.parametrize("how", ["static", "plain", "not passed"])
def test_a_row_that_every_step_sees(how):
    x, fixed = dense("x", 2, 1), dense("fixed", 3)
    inputs = {"static": [x, L.StaticInput(fixed)], "plain": [x, fixed], "not passed": x}[how]
    case = Case(L.recurrent_group(lambda x, row=fixed: rnn(x, row), inputs), x=X, fixed=BOOT)
    w_in, w_fixed, w_state = case.weights.values()
    joined = [np.hstack([each, np.tile(row, (len(each), 1))]) for each, row in zip(X, BOOT)]
    case.check(np.concatenate([expected_rnn(each, np.vstack([w_in, w_fixed]), w_state) for each in joined]))


@EITHER_WAY
def test_sparse_inputs(reverse):
    x, fixed = L.data("x", T.sparse_float_vector_sequence(3)), L.data("fixed", T.sparse_binary_vector(2))
    columns = {"x": [[[(2, 0.5)]], [[(0, 2.0), (1, -1.0)], [], [(1, 0.3)]]], "fixed": [[0, 1], [1]]}
    case = Case(L.recurrent_group(rnn, [x, L.StaticInput(fixed)], reverse), **columns)
    w_in, w_fixed, w_state = case.weights.values()
    rows = [[0, 0, 0.5, 1, 1]], [[2, -1, 0, 0, 1], [0, 0, 0, 0, 1], [0, 0.3, 0, 0, 1]]
    expected = [expected_rnn(np.array(each), np.vstack([w_in, w_fixed]), w_state, reverse=reverse) for each in rows]
    case.check(np.concatenate(expected))


@EITHER_WAY
def test_what_needs_no_memory_runs_outside_the_loop(reverse):
    def step(word):
        return L.fc([rnn(embedded := L.embedding(word, 2)), embedded], 4, A.Softmax(), bias_attr=False)

    words = [[1], [0, 3, 1]]
    case = Case(L.recurrent_group(step, ids("words", 5, 1), reverse), words=words)
    table, w_in, w_state, w_out, w_skip = case.weights.values()
    scores = [
        expected_rnn(table[each], w_in, w_state, reverse=reverse) @ w_out + table[each] @ w_skip for each in words
    ]
    case.check([softmax(row) for row in np.concatenate(scores)], lengths=[[1, 3]])
    assert "tanh" in in_loops(case)
    assert not {"lookup_table", "softmax"} & set(in_loops(case))


def test_each_output_needs_only_its_own_layers():
    first, second = L.recurrent_group(lambda x: [state := rnn(x), L.fc(state, 2, name="more")], dense("x", 2, 1))
    case = Case(second, first, x=X)
    w_in, w_state, weight, bias = case.weights.values()
    states = np.concatenate([expected_rnn(each, w_in, w_state) for each in X])
    case.check(np.tanh(states @ weight + bias))
    case = Case(first, x=X)
    assert len(case.weights) == 2
    case.check(states)


@EITHER_WAY
def test_a_group_in_a_group(reverse):
    def outer(sentence, row):
        return L.recurrent_group(lambda x: rnn(x, boot_layer=row), sentence, reverse, name="inner")

    x, starts = sequences(NESTED, 2), sequences([1, 3, 2], 3)
    out = L.recurrent_group(outer, [L.SubsequenceInput(dense("x", 2, 2)), dense("starts", 3, 1)], name="outer")
    case = Case(out, x=x, starts=starts)
    assert list(case.weights) == ["_h@inner@outer.w0", "_h@inner@outer.w1"]
    pairs = zip((each for sample in x for each in sample), np.concatenate(starts))
    expected = [expected_rnn(each, *case.weights.values(), start, reverse) for each, start in pairs]
    case.check(np.concatenate(expected), lengths=[[1, 3, 2], [2, 1, 3, 2, 2, 1]])


@pytest.mark.parametrize("level", [1, 2])
def test_a_cost_and_its_evaluator_inside_a_step(level):
    def classify(x):
        return L.fc(x, 3, A.Softmax(), param_attr=Param("w"), bias_attr=False)

    def step(x, label):
        return L.classification_cost(classify(x), label, coeff=0.5)

    inputs = [dense("x", 2, level), ids("label", 3, level)]
    columns = {"x": X[:2], "label": [[0, 2], [1, 1, 0, 2]]}
    columns = {name: [each] if level == 2 else each for name, each in columns.items()}
    outer = step if level == 1 else lambda *inputs: L.recurrent_group(step, inputs)
    case = Case(L.recurrent_group(outer, inputs), **columns)
    rows, wanted = np.concatenate(X[:2]), np.eye(3)[[0, 2, 1, 1, 0, 2]]
    p = np.array([softmax(each) for each in rows @ case.weights["w"]])
    case.check(-np.log((p * wanted).sum(1, keepdims=True)), gradients=False)
    np.testing.assert_allclose(case.gradients()["w"], 0.5 * (rows.T @ (p - wanted)).ravel(), atol=1e-5)

    (evaluator,), (measured,) = case.topology.evaluators, case.run().measured
    (tally := evaluator.metric()).add(*measured)
    assert tally.metrics("error") == {"error": pytest.approx((p.argmax(1) != wanted.argmax(1)).mean())}


@pytest.mark.parametrize("given", [False, True])
def test_lstm_step_and_its_state(given):
    options = {"act": A.Relu(), "gate_act": A.Tanh(), "state_act": A.Linear()} if given else {}
    functions = {"act": relu, "gate": np.tanh, "state": np.positive} if given else {}
    x, cells = numbers(4, 12), BOOT
    out = L.lstm_step(dense("x", 12), dense("cells", 3), **options)
    for at, layer in enumerate([out, L.get_output(out, "state")]):
        case = Case(layer, x=x, cells=cells)
        case.check(
            [lstm_cell(*each, case.weights["___lstm_step_0__.wbias"], **functions)[at] for each in zip(x, cells)]
        )


def test_gru_step():
    x = numbers(4, 9)
    case = Case(L.gru_step(dense("x", 9), dense("h", 3), act=A.Relu(), gate_act=A.Tanh()), x=x, h=BOOT)
    weight, bias = case.weights.values()
    case.check([gru_cell(*each, weight, relu, np.tanh) for each in zip(x + bias, BOOT)])


@EITHER_WAY
@pytest.mark.parametrize("alone", [True, False])
def test_gru_step_needs_no_loop_if_nothing_else_reads_its_memory(alone, reverse):
    def step(x):
        out = L.gru_step(x, previous := L.memory("h", 3, boot_layer=boot), name="h", act=A.Relu())
        return [out, out if alone else previous]

    boot, x = dense("boot", 3), sequences(LENGTHS, 9)
    case = Case(*L.recurrent_group(step, dense("x", 9, 1), reverse), x=x, boot=BOOT)
    expected = [recurrences.gru(each, *case.weights.values(), reverse, start, act=relu) for each, start in zip(x, BOOT)]
    case.check(np.concatenate(expected), lengths=[LENGTHS])
    assert ("gru_unit" in in_loops(case)) != alone


def test_gru_step_naive():
    x = numbers(4, 9)
    case = Case(L.gru_step_naive(dense("x", 9), dense("h", 3), name="n"), x=x, h=BOOT)
    parts = [f"_n_{each}" for each in ("update", "reset", "output_candidate")]
    update, reset, candidate = (case.weights[f"{each}.w1"] for each in parts)
    weight = np.concatenate([np.hstack([update, reset]).ravel(), candidate.ravel()])
    bias = np.hstack([case.weights[f"{each}.wbias"] for each in parts])
    case.check([gru_cell(*each, weight) for each in zip(x + bias, BOOT)])


@pytest.mark.parametrize(
    ("step", "error", "message"),
    [
        (lambda x: L.fc([x, L.memory("typo", 3)], 3), ArgumentError, "no layer called 'typo'"),
        (lambda x: L.fc([x, L.memory(None, 3)], 3), ArgumentError, "or set_input"),
        (lambda x: L.fc([x, L.memory("h", 2)], 3, name="h"), ArgumentError, "size 3, but its memory has size 2"),
        (lambda x: rnn(x, boot_layer=L.fc(x, 3)), ArgumentError, "must be made outside the step"),
        (lambda x: rnn(x, boot_layer=x, boot_with_const_id=1), ArgumentError, "at most one"),
        (lambda x: rnn(L.data("late", T.dense_vector(2))), ArgumentError, "'late' must be made outside"),
        (lambda x: L.get_output(rnn(x), "state"), ArgumentError, "no output called 'state'"),
        (lambda x: rnn(x) and None, ArgumentTypeError, "expected a layer, but got NoneType"),
    ],
)
def test_a_bad_step_leaves_nothing_behind(step, error, message):
    x = dense("x", 2, 1)
    with pytest.raises(error, match=message) as caught:
        L.recurrent_group(step, x, name="g")
    assert caught.value.site.file == __file__
    assert len(Case(L.recurrent_group(rnn, x, name="g")).weights) == 2


def test_a_memory_needs_a_group():
    with pytest.raises(ArgumentError, match="only in the step"):
        L.memory("h", 3)


@pytest.mark.parametrize(
    ("step", "levels", "columns", "message"),
    [
        (rnn, [1, 1], [X[:2], X[1::-1]], "sample 0 has 2 steps in one input of the group, but 4 in another"),
        (rnn, [0], [numbers(2, 2)], "needs an input that is a sequence"),
        (rnn, [2], [sequences(NESTED, 2)], "'h' gives a sequence for each sample, but its memory starts from one row"),
        (lambda x: L.fc(x, 1, A.SequenceSoftmax()), [1], [X], "sequences are needed"),
        (lambda x: rnn(x, boot_layer=x), [1], [X], "the boot layer 'x0' has size 2, and its memory 3"),
    ],
)
def test_inputs_that_do_not_fit(step, levels, columns, message):
    out = L.recurrent_group(step, [dense(f"x{at}", 2, level) for at, level in enumerate(levels)])
    with pytest.raises(OarlockError, match=message) as caught:
        Case(out, **{f"x{at}": each for at, each in enumerate(columns)}).run()
    assert "test_groups.py:" in str(caught.value)


def test_a_layer_that_the_step_did_not_return_cannot_be_read_outside():
    made = []
    L.recurrent_group(lambda x: made.append(rnn(x)) or L.fc(made[0], 2), dense("x", 2, 1))
    with pytest.raises(ArgumentError, match="exists only inside its group"):
        Case(L.fc(made[0], 2), x=X).run()
