"""Projections, and the dense layers other than fc."""

import numpy as np
import pytest
from v2.checks import Case, T, dense, numbers

from oarlock.errors import ArgumentError, ArgumentTypeError, RunError, UnsupportedError
from oarlock.paddle import v2 as paddle

L, A, Param = paddle.layer, paddle.activation, paddle.attr.Param
X, Y = numbers(3, 4), numbers(3, 4, seed=1)


def test_projections_and_an_operator_in_one_layer():
    x, y = dense("x", 4), dense("y", 4)
    terms = [L.dotmul_operator(x=x, y=y, scale=2), L.dotmul_projection(x), L.scaling_projection(y)]
    case = Case(L.mixed(input=terms, name="m"), x=X, y=Y)
    assert {name: each.shape for name, each in case.weights.items()} == {"_m.w1": (1, 4), "_m.w2": (1, 1)}
    case.check(2 * X * Y + X * case.weights["_m.w1"] + Y * case.weights["_m.w2"])


def test_a_transposed_projection_shares_a_matrix():
    hidden = L.fc(dense("x", 4), 2, param_attr=Param("tied"), bias_attr=False)
    case = Case(L.mixed(4, L.trans_full_matrix_projection(hidden, param_attr=Param("tied"))), x=X)
    (tied,) = case.weights.values()
    case.check(np.tanh(X @ tied) @ tied.T)


def test_slice_projection_counts_channels():
    image, x = dense("x", 24, height=2, width=3), numbers(2, 4, 6)
    sliced = L.mixed(input=L.slice_projection(image, [(0, 1), (1, 1), (2, 4)]))
    Case(sliced, x=x.reshape(2, 24)).check(x[:, [0, 2, 3]].reshape(2, 18))
    for slices in ([(2, 3), (0, 1)], [(3, 5)], []):
        with pytest.raises(ArgumentError, match="some of the 4 channels, in order"):
            L.slice_projection(image, slices)
    with pytest.raises(ArgumentError, match="'flat' has none"):
        L.slice_projection(dense("flat", 4), [(0, 1)])


def test_dotmul_operator_refuses_other_keywords():
    with pytest.raises(ArgumentTypeError, match="no argument called 'scales'"):
        L.dotmul_operator(dense("x", 4), dense("y", 4), scales=2)


def test_tensor_has_its_size_first_in_memory():
    y = numbers(3, 2)
    case = Case(L.tensor(dense("x", 4), dense("y", 2), 5, A.Tanh()), x=X, y=y)
    weight, bias = case.weights.values()
    assert weight.shape == (4, 2, 5)
    case.check(np.tanh(np.einsum("na,kab,nb->nk", X, weight.reshape(5, 4, 2), y) + bias))


def test_gated_unit():
    case = Case(L.gated_unit(dense("x", 4), 2, name="g", gate_bias_attr=False), x=X)
    assert [case.output.name, *case.weights] == ["g_gated_act", "_g_input_proj.w0", "_g_input_proj.wbias", "_g_gate.w0"]
    matrix, bias, gate = case.weights.values()
    case.check((X @ matrix + bias) / (1 + np.exp(-X @ gate)))


FEATURES = {
    "dense": (T.dense_vector(4), X, X),
    "binary": (T.sparse_binary_vector(4), [[0, 1, 3], [], [2]], [[1, 1, 0, 1], [0] * 4, [0, 0, 1, 0]]),
    "float": (T.sparse_float_vector_sequence(4), [[[(0, 2), (3, -0.5)], [(1, 3)]]], [[2, 0, 0, -0.5], [0, 3, 0, 0]]),
}


@pytest.mark.parametrize("kind", FEATURES)
def test_factorization_machine_adds_up_all_pairs(kind):
    data_type, column, rows = FEATURES[kind]
    case = Case(L.factorization_machine(L.data("x", data_type), 3, A.Tanh()), x=column)
    (v,) = case.weights.values()
    case.check(np.tanh([[sum(x[i] * x[j] * (v[i] @ v[j]) for i in range(4) for j in range(i))] for x in rows]))


def test_scale_shift():
    x = dense("x", 4)
    case = Case(L.scale_shift(x), x=X)
    scale, shift = case.weights.values()
    case.check(scale * X + shift)
    case = Case(L.scale_shift(x, "plain", bias_attr=False), x=X)
    case.check(case.weights["_plain.w0"] * X)


@pytest.mark.parametrize(
    ("options", "run"),
    [({}, 1), ({"partial_sum": 4}, 4), ({"channel_shared": False}, 6), ({"channel_shared": True}, 12)],
)
def test_prelu(options, run):
    x = numbers(3, 12)
    case = Case(L.prelu(dense("x", 12, height=2, width=3), **options), x=x)
    (slopes,), (config,) = case.weights.values(), case.topology.proto().parameters
    assert (slopes.shape, config.initial_mean, config.initial_std) == ((1, 12 // run), 0.25, 0)
    assert (case.output.num_filters, case.output.height, case.output.width) == (2, 2, 3)
    case.check(np.where(x > 0, x, x * slopes.repeat(run, 1)))


def test_prelu_needs_runs_that_fit():
    x = dense("x", 12)
    with pytest.raises(ArgumentError, match="runs of 5 do not divide"):
        L.prelu(x, partial_sum=5)
    with pytest.raises(ArgumentError, match="channel_shared needs"):
        L.prelu(x, channel_shared=True, num_channels=2)


def selective(chosen, **options):
    """The case, and all of its columns before the activation."""
    inputs, select = [dense("x", 4), dense("y", 4)], L.data("select", T.sparse_binary_vector(5))
    case = Case(L.selective_fc(inputs, 5, select, name="s", **options), x=X, y=Y, select=chosen)
    return case, X @ case.weights["_s.w0"].T + Y @ case.weights["_s.w1"].T + case.weights["_s.wbias"]


def test_selective_fc_gives_only_the_selected_columns():
    chosen = [[0, 3], [4, 1], [2, 3]]
    case, full = selective(chosen, act=A.Softmax())
    powers = np.exp(np.take_along_axis(full, np.array(chosen), 1))
    case.check(powers / powers.sum(1, keepdims=True))


def test_selective_fc_needs_equally_many_in_each_row():
    with pytest.raises(RunError, match="select 1 to 2"):
        selective([[0, 3], [1], [2, 3]])[0].result()


def test_selective_fc_generates_into_all_its_columns():
    case, full = selective([[0, 3], [], [2]], pass_generation=True)
    case.check(np.tanh(full) * [[1, 0, 0, 1, 0], [0] * 5, [0, 0, 1, 0, 0]], gradients=False)


def test_selective_fc_cannot_generate_with_dropout():
    with pytest.raises(UnsupportedError, match="cannot go with dropout"):
        selective([[0], [1], [2]], pass_generation=True, layer_attr=paddle.attr.Extra(drop_rate=0.5))[0].result()


def test_selective_fc_that_selects_nothing_weighs_select():
    case, full = selective([[0], [1], [4]], has_selected_colums=False)
    case.check(np.tanh(full + case.weights["_s.w2"].T[[0, 1, 4]]))
