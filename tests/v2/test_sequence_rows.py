"""Choosing, joining and re-cutting the steps of sequences."""

import numpy as np
import pytest
from v2.checks import Case, dense, ids, numbers, sequences

from oarlock.errors import ArgumentError, RunError
from oarlock.paddle import v2 as paddle

L, Tanh = paddle.layer, paddle.activation.Tanh
PLAIN, NESTED = sequences([4, 2], 3), sequences([[2, 3], [4]], 3)
WHOLE = [np.concatenate(sample) for sample in NESTED]


def test_seq_concat():
    case = Case(L.seq_concat(dense("x", 3, 1), dense("y", 3, 2), Tanh(), bias_attr=True), x=PLAIN, y=NESTED)
    rows = np.concatenate([each for pair in zip(PLAIN, WHOLE) for each in pair])
    case.check(np.tanh(rows + case.weights["___seqconcat_0__.wbias"]), lengths=[[9, 6]])


def test_seq_reshape_has_no_activation():
    with pytest.warns(UserWarning, match="no activation"):
        case = Case(L.seq_reshape(dense("x", 3, 1), 2, Tanh(), bias_attr=True), x=PLAIN)
    case.check(np.concatenate(PLAIN).reshape(9, 2) + case.weights["___seqreshape_0__.wbias"], lengths=[[6, 3]])


def test_seq_reshape_makes_a_sequence_of_each_lone_row():
    x = numbers(2, 6)
    Case(L.seq_reshape(dense("x", 6), 2), x=x).check(x.reshape(6, 2), lengths=[[3, 3]])


def test_sub_seq():
    layer = L.sub_seq(dense("x", 3, 1), ids("offsets", 4, 1), ids("sizes", 4), Tanh(), bias_attr=True)
    case = Case(layer, x=PLAIN, offsets=[[1], [0]], sizes=[2, 1])
    rows = np.concatenate([PLAIN[0][1:3], PLAIN[1][:1]])
    case.check(np.tanh(rows + case.weights["___sub_seq_0__.wbias"]), lengths=[[2, 1]])


def test_seq_slice_makes_a_sequence_of_each_column():
    x, starts, ends, (a, b) = dense("x", 3, 1), dense("starts", 3), dense("ends", 3), PLAIN
    columns = {"x": PLAIN, "starts": [[1, 0, 3], [1, -1, 0]], "ends": [[2, 0, -1], [1, 1, 0]]}
    expected = {
        (starts, ends): [a[1:3], a[:1], b[1:]],
        (starts, None): [a[1:], a, a[3:], b[1:]],
        (None, ends): [a[:3], a[:1], b, b, b[:1]],
    }
    for bounds, slices in expected.items():
        Case(L.seq_slice(x, *bounds), **columns).check(np.concatenate(slices), lengths=[list(map(len, slices))])


def test_seq_slice_of_nested_sequences():
    (_, b), (c,) = NESTED
    case = Case(L.seq_slice(dense("x", 3, 2), dense("s", 2, 1), None), x=NESTED, s=[[[-1, 0], [2, 1]], [[3, -1]]])
    case.check(np.concatenate([b[2:], b[1:], c[3:]]), lengths=[[2, 1], [1, 2, 1]])


def test_sub_nested_seq():
    (a, b), (c,) = NESTED
    case = Case(L.sub_nested_seq(dense("x", 3, 2), dense("i", 3)), x=NESTED, i=[[1, 0, 1], [0, -1, 5]])
    case.check(np.concatenate([b, a, b, c]), lengths=[[3, 1], [3, 2, 3, 4]])


def test_kmax_seq_score_ranks_each_innermost_sequence():
    scores = [[[[0.1], [0.7], [0.3], [0.7]], [[-2]]], [[[0.2], [0.5]]]]
    case = Case(L.kmax_seq_score(dense("x", 1, 2), beam_size=3), x=scores)
    case.check([[1, 3, 2], [0, -1, -1], [1, 0, -1]], lengths=[], gradients=False)


def test_the_best_scores_choose_sub_sequences():
    x = dense("x", 3, 2)
    scores = L.mixed(1, L.identity_projection(L.last_seq(x, agg_level="seq"), offset=0))
    best = [max(sample, key=lambda each: each[-1, 0]) for sample in NESTED]
    case = Case(L.sub_nested_seq(x, L.kmax_seq_score(scores)), x=NESTED)
    case.check(np.concatenate(best), lengths=[[1, 1], list(map(len, best))])


def test_choices_must_be_inside_their_sequences():
    x, chosen = dense("x", 3, 1), dense("i", 1)
    with pytest.raises(RunError, match="sequence 0 has 4 steps, so no slice from 0 to 4"):
        Case(L.seq_slice(x, None, chosen), x=PLAIN, i=[[4], [0]]).result()
    with pytest.raises(RunError, match="sample 1 has 1 sub-sequences, so none at 1"):
        Case(L.sub_nested_seq(dense("y", 3, 2), chosen), y=NESTED, i=[[1], [1]]).result()
    with pytest.raises(ArgumentError, match="needs starts, ends or both"):
        L.seq_slice(x, None, None)
