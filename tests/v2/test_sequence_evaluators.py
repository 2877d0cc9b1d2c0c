import functools

import numpy as np
import pytest
from v2.checks import dense, ids
from v2.evaluating import metrics_of

from oarlock.errors import ArgumentError
from oarlock.paddle import v2 as paddle

E = paddle.evaluator

# The true chunks are A at 0-1, B at 2, A at 4 and A at 5; then A at 0; then B at 0-1.
# Those found are A at 0-1, B at 2-3 and A at 4-5; then A at 0; then B at 0-1.
TAGGED = {
    "IOB": ([[0, 1, 2, 3, 0, 1], [1], [2, 3]], [[0, 1, 2, 4, 0, 0], [0], [2, 3]], 6, 3),
    "IOE": ([[0, 1, 2, 3, 0, 0], [1], [2, 3]], [[0, 1, 3, 4, 1, 1], [1], [2, 3]], 6, 3),
    "IOBES": ([[0, 2, 4, 6, 0, 2], [3], [4, 6]], [[0, 2, 7, 8, 3, 3], [3], [4, 6]], 6, 3),
    "plain": ([[0, 0, 1, 1, 0, 0], [0], [1, 1]], [[0, 0, 1, 2, 0, 0], [0], [1, 1]], 5, 4),  # which joins 4 and 5
}


@pytest.mark.parametrize("scheme", TAGGED)
def test_chunk(scheme):
    found, labels, true, right = TAGGED[scheme]
    x, y = ids("x", 9, 1), ids("y", 9, 1)
    E.chunk(x, y, scheme, 2, "all")
    E.chunk(x, y, scheme, 2, "B", excluded_chunk_types=[0])
    expected = {"all.precision": right / 5, "all.recall": right / true, "all.F1-score": 2 * right / (5 + true)}
    expected |= {"B.precision": 0.5, "B.recall": 0.5, "B.F1-score": 0.5}
    assert metrics_of(x=found, y=labels) == pytest.approx(expected)


def test_chunk_needs_a_scheme():
    with pytest.raises(ArgumentError, match="one of IOB, IOE, IOBES, plain, but got 'BIO'"):
        E.chunk(ids("x", 3, 1), ids("y", 3, 1), "BIO", 1)


def ctc_errors(paths, labels):
    E.ctc_error(dense("x", 4, 1), ids("y", 3, 1), "n")
    found = metrics_of(x=[np.eye(4)[each] for each in paths], y=labels)
    return [found[f"n.{each}error"] for each in ("", "deletion_", "insertion_", "substitution_", "sequence_")]


@pytest.mark.parametrize(
    ("path", "label", "expected"),
    [
        ([0, 0, 3, 0, 1, 1, 3], [0, 0, 1], [0, 0, 0, 0, 0]),
        ([0, 2], [0, 1, 2], [1 / 3, 1 / 3, 0, 0, 1]),
        ([0, 1, 2, 0], [0, 2, 1], [1 / 2, 0, 1 / 4, 1 / 4, 1]),
        ([0, 1], [1, 0], [1, 0, 0, 1, 1]),  # rather than a deletion and an insertion
        ([3], [1, 2], [1, 1, 0, 0, 1]),
        ([1], [], [1, 0, 1, 0, 1]),
        ([3], [], [0, 0, 0, 0, 0]),
    ],
)
def test_ctc_error(path, label, expected):
    assert ctc_errors([path], [label]) == pytest.approx(expected)


@functools.cache
def distance(a, b):
    if not a or not b:
        return len(a + b)
    return min(distance(a[1:], b) + 1, distance(a, b[1:]) + 1, distance(a[1:], b[1:]) + (a[0] != b[0]))


def test_ctc_error_is_a_mean_of_edit_distances():
    random = np.random.default_rng(0)
    heard, labels = ([tuple(random.integers(3, size=random.integers(1, 8))) for _ in range(25)] for _ in range(2))
    error, deleted, inserted, *_ = ctc_errors([[at for each in row for at in (each, 3)] for row in heard], labels)
    shares = [np.divide([distance(a, b), len(b) - len(a)], max(len(a), len(b))) for a, b in zip(heard, labels)]
    assert [error, deleted - inserted] == pytest.approx(np.mean(shares, 0))
