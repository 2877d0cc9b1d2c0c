"""What all layers share: names, parameters, activations and feeds."""

import numpy as np
import pytest
from v2.checks import Case, T, dense, ids, numbers, sequences

from oarlock.errors import ArgumentError, FeedError, OarlockError, UnsupportedError
from oarlock.paddle import v2 as paddle

L, A, Param = paddle.layer, paddle.activation, paddle.attr.Param
X = numbers(3, 4)


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def configs(layer):
    return {each.name: each for each in L.parse_network(layer).parameters}


def test_fc_adds_up_its_inputs_and_defaults_to_tanh():
    y = numbers(3, 2)
    case = Case(L.fc([dense("x", 4), dense("y", 2)], 5), x=X, y=y)
    assert list(case.weights) == ["___fc_layer_0__.w0", "___fc_layer_0__.w1", "___fc_layer_0__.wbias"]
    w0, w1, bias = case.weights.values()
    case.check(np.tanh(X @ w0 + y @ w1 + bias))


ACTIVATIONS = {
    "Abs": np.abs,
    "BRelu": lambda x: x.clip(0, 24),
    "Exp": np.exp,
    "Linear": lambda x: x,
    "Log": np.log,
    "Reciprocal": np.reciprocal,
    "Relu": lambda x: x.clip(0),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Softmax": softmax,
    "SoftRelu": lambda x: np.log1p(np.exp(x)),
    "SoftSign": lambda x: x / (1 + abs(x)),
    "Sqrt": np.sqrt,
    "Square": np.square,
    "STanh": lambda x: 1.7159 * np.tanh(2 * x / 3),
    "Tanh": np.tanh,
}


def through(layer, **options):
    return L.mixed(input=L.identity_projection(layer), **options)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation(name):
    x = abs(X) if name in ("Log", "Sqrt") else X * (30 if name == "BRelu" else 2)
    Case(through(dense("x", 4), act=getattr(A, name)()), x=x).check(ACTIVATIONS[name](x))


def test_sequence_softmax_works_on_the_innermost_sequences():
    x = sequences([[2, 3], [1]], 1)
    expected = np.concatenate([softmax(each, 0) for sample in x for each in sample])
    Case(through(dense("x", 1, 2), act=A.SequenceSoftmax()), x=x).check(expected, lengths=[[2, 1], [2, 3, 1]])


def test_a_saturated_sigmoid_stays_below_one_and_keeps_a_gradient():
    case = Case(through(dense("x", 1), act=A.Sigmoid()), x=[[50.0]])
    top = 1 / (1 + np.exp(-13))
    assert case.result().item() == pytest.approx(top, abs=1e-7)
    assert case.input_gradients()["x"].item() == pytest.approx(np.cos(top + 0.3) * top * (1 - top))


def test_dropout_masks_in_training_and_scales_otherwise():
    case = Case(through(dense("x", 2000), layer_attr=paddle.attr.Extra(drop_rate=0.25)), x=np.ones((1, 2000)))
    np.testing.assert_allclose(case.result(), 0.75)
    masked = case.result(training=True)
    assert set(masked.ravel()) == {0, 1}
    assert masked.mean() == pytest.approx(0.75, abs=0.06)


def test_error_clipping_bounds_the_gradient_of_the_output():
    case = Case(through(dense("x", 4), layer_attr=paddle.attr.Extra(error_clipping_threshold=0.7)), x=X)
    np.testing.assert_allclose(case.input_gradients()["x"], np.cos(X + 0.3).clip(-0.7, 0.7), rtol=1e-6)


@pytest.mark.parametrize("sparse_update", [False, True])
def test_embedding_gives_zeros_for_minus_one(sparse_update):
    case = Case(L.embedding(ids("w", 5, 1), 3, param_attr=Param(sparse_update=sparse_update)), w=[[4, -1], [], [0, 4]])
    table = case.weights["___embedding_0__.w0"]
    case.check([table[4], np.zeros(3), table[0], table[4]], lengths=[[2, 0, 2]])


SPARSE = {
    "binary": (T.sparse_binary_vector(4), [[0, 3], [], [2]], [[1, 0, 0, 1], [0] * 4, [0, 0, 1, 0]], []),
    "float": (T.sparse_float_vector(4), [[(1, 0.5), (3, -2)], []], [[0, 0.5, 0, -2], [0] * 4], []),
    "sequence": (
        T.sparse_binary_vector_sequence(4),
        [[[1], [0, 2]], [[3]]],
        [[0, 1, 0, 0], [1, 0, 1, 0], [0, 0, 0, 1]],
        [[2, 1]],
    ),
    "nested": (
        T.sparse_float_vector_sub_sequence(4),
        [[[[(1, 2)]], [[], [(0, 3)]]]],
        [[0, 2, 0, 0], [0] * 4, [3, 0, 0, 0]],
        [[2], [1, 2]],
    ),
}


@pytest.mark.parametrize("kind", SPARSE)
def test_sparse_data_is_the_dense_matrix(kind):
    data_type, column, matrix, lengths = SPARSE[kind]
    x = L.data("x", data_type)
    case = Case(L.fc(x, 3, A.Linear(), bias_attr=False), x=column)
    case.check(np.array(matrix) @ case.weights["___fc_layer_0__.w0"], lengths=lengths)
    Case(through(x), x=column).check(matrix, lengths=lengths, gradients=False)


def test_mixed_in_a_with_block():
    x = dense("x", 4)
    with L.mixed(size=2, bias_attr=True) as out:
        out += L.identity_projection(x, offset=1)
        out += L.full_matrix_projection(x)
    case = Case(out, x=X)
    case.check(X[:, 1:3] + X @ case.weights["___mixed_0__.w1"] + case.weights["___mixed_0__.wbias"])


def test_initial_distributions():
    x = dense("x", 16)
    found = configs(
        L.fc(
            [x, x, x],
            4,
            name="f",
            param_attr=[Param(), Param(initial_mean=2), Param(initial_min=1, initial_max=2)],
            bias_attr=Param(),
        )
    )
    got = [(each.initial_mean, each.initial_std, each.initial_strategy) for each in found.values()]
    assert got == [(0, 0.25, 0), (2, 0.01, 0), (1.5, 0.5, 1), (0, 1, 0)]
    assert configs(L.fc(x, 4, name="g"))["_g.wbias"].initial_std == 0


def test_a_shared_parameter_keeps_its_first_options_and_must_fit():
    x = dense("x", 4)
    first = L.fc(x, 4, param_attr=Param("w", learning_rate=0.5), bias_attr=False)
    case = Case(L.fc(first, 4, param_attr=Param("w", learning_rate=2), bias_attr=False), x=X)
    assert configs(case.output)["w"].learning_rate == 0.5
    case.check(np.tanh(np.tanh(X @ case.weights["w"]) @ case.weights["w"]))
    with pytest.raises(
        ArgumentError, match=r"test_core.py:\d+: the shared parameter 'w' is \[4, 4\], but here it must be \[4, 3\]"
    ):
        L.fc(x, 3, param_attr=Param("w"), name="refused")
    assert L.get_layer("refused") is None


def test_mistakes_in_a_network():
    x, words = dense("x", 4), ids("w", 5)
    with pytest.raises(ArgumentError, match="already a layer called 'x'"):
        dense("x", 4)
    with pytest.raises(ArgumentError, match="one named param_attr"):
        L.fc([x, x], 2, param_attr=Param("w"))
    with pytest.raises(UnsupportedError, match="data cannot have drop_rate"):
        dense("y", 4, layer_attr=paddle.attr.Extra(drop_rate=0.5))
    wrong = L.fc(words, 2, name="f")
    with pytest.raises(ArgumentError, match="layer 'f': 'w' holds ids") as raised:
        Case(wrong, w=[1]).result()
    assert raised.value.site == wrong.site


@pytest.mark.parametrize(
    ("data_type", "good", "bad", "cause"),
    [
        (T.dense_vector(3), [1, 2, 3], [1, 2], "expected 3 numbers, but got 2"),
        (T.dense_vector(3), [1, 2, 3], "abc", "could not convert"),
        (T.integer_value(3), 2, 3, "3 is outside 0 to 2"),
        (T.integer_value(3), 2, 0.5, "fraction"),
        (T.integer_value(3), 2, [1, 2], "expected an integer"),
        (T.integer_value_sequence(3), [2], 1, "expected a list"),
        (T.sparse_binary_vector(3), [2], [-1], "-1 is outside"),
        (T.sparse_float_vector(3), [(2, 1.0)], [2], "pairs of a column and a value"),
    ],
)
def test_a_sample_that_does_not_fit_is_named(data_type, good, bad, cause):
    feeder = paddle.data_feeder.DataFeeder([("x", data_type)])
    with pytest.raises(FeedError, match=f"sample 1 of the batch does not fit the data layer 'x'.*{cause}"):
        feeder.convert([(good,), (bad,)])


def test_an_integer_of_size_1_is_checked_only_where_it_is_an_index():
    length = L.data("n", T.integer_value(1))
    assert np.array(paddle.data_feeder.DataFeeder([("n", T.integer_value(1))])([(40,)])["n"]).tolist() == [[40]]
    with pytest.raises(OarlockError, match="40"):
        Case(L.embedding(length, 2), n=[40]).result()
    with pytest.raises(OarlockError, match="40"):
        Case(L.cross_entropy_cost(L.data("p", T.dense_vector(2)), length), p=[[0.5, 0.5]], n=[40]).result()


def test_a_missing_column_is_named():
    with pytest.raises(FeedError, match="sample 0 of the batch has no column 1 for the data layer 'y'"):
        paddle.data_feeder.DataFeeder([("x", T.dense_vector(1)), ("y", T.dense_vector(1))]).convert([([1],)])


@pytest.mark.parametrize("extent", [{}, {"height": 2, "width": 2}])
def test_a_sample_may_be_an_image(extent):
    case = Case(L.fc(dense("x", 4, **extent), 2, A.Linear(), bias_attr=False), x=X.reshape(3, 2, 2))
    case.check(X @ case.weights["___fc_layer_0__.w0"])
