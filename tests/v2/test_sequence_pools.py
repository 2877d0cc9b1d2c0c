"""Pooling, expanding, and windows of neighbouring steps."""

import numpy as np
import pytest
from v2.checks import Case, dense, ids, numbers, sequences

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.paddle import v2 as paddle

L, P = paddle.layer, paddle.pooling
PLAIN, NESTED = sequences([5, 1, 4], 3), sequences([[2, 3], [1], [1, 2, 1]], 3)
INNER = [each for sample in NESTED for each in sample]
WHOLE = [np.concatenate(sample) for sample in NESTED]

POOLS = {
    "max": (L.pooling, lambda x: x.max(0)),
    "average": (lambda x, **options: L.pooling(x, P.Avg(), **options), lambda x: x.mean(0)),
    "sum": (lambda x, **options: L.pooling(x, P.Sum(), **options), lambda x: x.sum(0)),
    "root": (lambda x, **options: L.pooling(x, P.SquareRootN(), **options), lambda x: x.sum(0) / len(x) ** 0.5),
    "last": (L.last_seq, lambda x: x[-1]),
    "first": (L.first_seq, lambda x: x[0]),
}


@pytest.mark.parametrize("kind", POOLS)
def test_pools_at_each_level(kind):
    (pool, formula), plain, nested = POOLS[kind], dense("x", 3, 1), dense("y", 3, 2)
    Case(pool(plain), x=PLAIN).check(list(map(formula, PLAIN)), lengths=[])
    Case(pool(nested), y=NESTED).check(list(map(formula, WHOLE)), lengths=[])
    inner = pool(nested, agg_level=L.AggregateLevel.TO_SEQUENCE)
    Case(inner, y=NESTED).check(list(map(formula, INNER)), lengths=[[2, 1, 3]])


@pytest.mark.parametrize("kind", POOLS)
def test_pools_with_a_stride(kind):
    (pool, formula), (a, b, c) = POOLS[kind], PLAIN
    windows = [a[:1], a[1:3], a[3:]] if kind == "first" else [a[:2], a[2:4], a[4:]]
    case = Case(pool(dense("x", 3, 1), stride=2), x=[a, b, [], c])
    case.check(list(map(formula, [*windows, b, c[:2], c[2:]])), lengths=[[3, 1, 0, 2]])


@pytest.mark.parametrize("kind", POOLS)
def test_an_empty_sequence_pools_to_zeros(kind):
    pool, formula = POOLS[kind]
    Case(pool(dense("x", 3, 1)), x=[[], PLAIN[0]]).check([np.zeros(3), formula(PLAIN[0])])


def test_pooling_with_a_bias():
    case = Case(L.pooling(dense("x", 3, 1), bias_attr=True), x=PLAIN)
    case.check([each.max(0) for each in PLAIN] + case.weights["___seq_pooling_0__.wbias"])


def test_max_index_counts_the_rows_of_the_batch_and_takes_no_bias():
    case = Case(L.pooling(dense("x", 3, 1), P.Max(output_max_index=True), bias_attr=True), x=PLAIN)
    case.check([each.argmax(0) + start for each, start in zip(PLAIN, (0, 5, 6))], gradients=False)


def test_expand():
    x, rows, steps = dense("x", 2), numbers(3, 2), sequences([2, 1, 3], 2)
    case = Case(L.expand(x, ids("w", 4, 1), bias_attr=True), x=rows, w=[[1, 2], [], [0]])
    case.check(rows[[0, 0, 2]] + case.weights["___expand_layer_0__.wbias"], lengths=[[2, 0, 1]])
    nested, lengths = dense("y", 3, 2), [[2, 1, 3], [2, 3, 1, 1, 2, 1]]
    Case(L.expand(x, nested), x=rows, y=NESTED).check(rows.repeat([5, 1, 4], 0), lengths=lengths)
    inner = L.expand(dense("s", 2, 1), nested, expand_level=L.ExpandLevel.FROM_SEQUENCE)
    Case(inner, s=steps, y=NESTED).check(np.concatenate(steps).repeat(lengths[1], 0), lengths=lengths)


def windows_of(samples, start, length, padding=None):
    def row(x, at):
        if 0 <= at < len(x):
            return x[at]
        before = max(0, -start)
        return 0 * x[0] if padding is None else padding[before + (at if at < 0 else at - len(x))]

    return np.array([np.hstack([row(x, t + start + k) for k in range(length)]) for x in samples for t in range(len(x))])


@pytest.mark.parametrize(("length", "given", "start"), [(3, None, -1), (4, None, -2), (2, 1, 1), (2, -3, -3)])
def test_context_projection_learns_its_padding_by_default(length, given, start):
    windows = L.mixed(input=L.context_projection(dense("x", 3, 1), length, given))
    case = Case(windows, x=PLAIN)
    case.check(windows_of(PLAIN, start, length, case.weights["___mixed_0__.w0"]), lengths=[[5, 1, 4]])
    case = Case(L.fc(windows, 2, paddle.activation.Linear(), bias_attr=False), x=PLAIN)
    padding, matrix = case.weights.values()
    case.check(windows_of(PLAIN, start, length, padding) @ matrix, lengths=[[5, 1, 4]])


def test_context_spans_sub_sequences_and_takes_an_activation():
    windows = L.mixed(input=L.context_projection(dense("x", 3, 2), 3, padding_attr=False), act=paddle.activation.Tanh())
    case = Case(L.fc(windows, 2, bias_attr=False), x=NESTED)
    (matrix,) = case.weights.values()
    case.check(np.tanh(np.tanh(windows_of(WHOLE, -1, 3)) @ matrix), lengths=[[2, 1, 3], [2, 3, 1, 1, 2, 1]])


def test_sequence_conv_pool():
    case = Case(paddle.networks.text_conv_pool(dense("x", 3, 1), 3, 4), x=PLAIN)
    matrix, bias = (case.weights[f"___sequence_conv_pooling_0___conv_fc.{each}"] for each in ("w0", "wbias"))
    case.check([np.tanh(windows_of([each], -1, 3) @ matrix + bias).max(0) for each in PLAIN])


def test_a_text_convolution_saves_with_fluids_operators_alone(tmp_path):
    out = paddle.networks.sequence_conv_pool(dense("x", 3, 1), 3, 4)
    paddle.save_inference_model(tmp_path, out, paddle.parameters.create(out))
    saved = (tmp_path / "__model__").read_bytes()
    assert b"sequence_conv" in saved
    assert b"v2_" not in saved


def test_bad_levels_and_types():
    x = dense("x", 3, 1)
    with pytest.raises(ArgumentError, match="agg_level must be"):
        L.last_seq(x, agg_level="all")
    with pytest.raises(ArgumentError, match="a stride cannot"):
        L.pooling(x, agg_level="seq", stride=2)
    with pytest.raises(ArgumentTypeError, match="pooling_type must be"):
        L.pooling(x, P.CudnnMax())
    with pytest.raises(ArgumentError, match="'x' has sequences, but nested sequences are needed"):
        Case(L.first_seq(x, agg_level="seq"), x=PLAIN).result()
    with pytest.raises(ArgumentError, match="'y' has one row for each sample"):
        Case(L.expand(x, dense("y", 1)), x=PLAIN, y=numbers(3, 1)).result()
