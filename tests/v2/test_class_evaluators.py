import numpy as np
import pytest
from v2.checks import T, dense, ids
from v2.evaluating import metrics_of

from oarlock.errors import ArgumentError, RunError
from oarlock.paddle import v2 as paddle

E, L = paddle.evaluator, paddle.layer
P = [[0.7, 0.2, 0.1], [0.5, 0.25, 0.6], [0.1, 0.6, 0.3], [0.9, 0.1, 0.0], [0.2, 0.3, 0.8]]  # picks 0, 2, 1, 0, 2
Y, W = [0, 0, 0, 1, 2], [[1], [2], [3], [4], [5]]
SETS = [[0], [0, 1], [], [0], [1, 2]]  # from 0.5, P gives [0], [0, 2], [1], [0], [2]


def f1(precision, recall):
    return 2 * precision * recall / (precision + recall)


def test_error_of_ids():
    p, y = dense("p", 3), ids("y", 3)
    E.classification_error(p, y, "best")
    E.classification_error(p, y, "two", top_k=2)
    E.classification_error(p, y, "weighted", dense("w", 1))
    assert metrics_of(p=P, y=Y, w=W) == pytest.approx({"best": 3 / 5, "two": 1 / 5, "weighted": 9 / 15})


def test_error_of_many_labels():
    p, listed, y = dense("p", 3), L.data("listed", T.sparse_binary_vector(3)), dense("y", 3)
    E.classification_error(p, listed, "sparse")
    E.classification_error(p, listed, "sparse, low", threshold=0.25)
    E.classification_error(p, y, "dense")
    E.classification_error(p, y, "dense, low", threshold=0.25)
    found = metrics_of(p=P, listed=SETS, y=[np.isin(range(3), each) for each in SETS])
    assert found == pytest.approx({"sparse": 4 / 15, "sparse, low": 3 / 15, "dense": 5 / 5, "dense, low": 4 / 5})


def test_error_of_one_column():
    p = dense("p", 1)
    E.classification_error(p, dense("y", 1), "numbers")
    E.classification_error(p, ids("id", 2), "ids")
    found = metrics_of(p=[[0.9], [0.8], [0.7]], y=[[1], [1], [0]], id=[1, 1, 0])
    assert found == pytest.approx({"numbers": 1 / 3, "ids": 2 / 3})


def test_precision_and_recall_of_a_class():
    p, y = dense("p", 3), ids("y", 3)
    E.precision_recall(p, y, 0, dense("w", 1), "n")
    expected = {"n.precision": 1 / 5, "n.recal": 1 / 6, "n.F1-score": f1(1 / 5, 1 / 6)}
    assert metrics_of(p=P, y=Y, w=W) == pytest.approx(expected)


def averages(precision, recall):
    found = {"precision": precision, "F1-score": f1(precision, recall)}
    named = {prefix + key: each for prefix in ("n.", "n.macro-average-") for key, each in found.items()}
    return named | {"n.recal": recall, "n.macro-average-recall": recall}


def test_averages_count_an_unseen_class_as_right():
    E.precision_recall(dense("p", 4), ids("y", 4), name="n")
    expected = averages((1 / 2 + 0 + 1 / 2 + 1) / 4, (1 / 3 + 0 + 1 + 1) / 4) | {"n.micro-average-precision": 2 / 5}
    assert metrics_of(p=np.pad(P, [(0, 0), (0, 1)]), y=Y) == pytest.approx(expected)


def test_averages_of_many_labels():
    E.precision_recall(dense("p", 3), L.data("y", T.sparse_binary_vector(3)), name="n")
    micro = {"precision": 4 / 6, "recall": 4 / 6, "F1-score": 4 / 6}
    expected = averages((1 + 0 + 1 / 2) / 3, 2 / 3) | {f"n.micro-average-{key}": each for key, each in micro.items()}
    assert metrics_of(p=P, y=SETS) == pytest.approx(expected)


def test_classification_cost_takes_other_evaluators():
    scores = L.addto(dense("p", 3), paddle.activation.Softmax())
    L.classification_cost(scores, ids("y", 3), dense("w", 1), evaluator=[E.classification_error, E.precision_recall])
    found = metrics_of(p=P, y=Y, w=W)
    assert found["classification_error_evaluator"] == pytest.approx(9 / 15)
    assert found["precision_recall_evaluator.micro-average-precision"] == pytest.approx(6 / 15)


def test_bad_arguments():
    p, y = dense("p", 3), ids("y", 3)
    with pytest.raises(ArgumentError, match="top_k must be from 1 to the size 3"):
        E.classification_error(p, y, top_k=4)
    with pytest.raises(ArgumentError, match="positive_label must be from 0 to 2"):
        E.precision_recall(p, y, 3)


def test_rows_must_agree():
    E.classification_error(dense("p", 3, 1), ids("y", 3))
    with pytest.raises(RunError, match=r"equally many rows, but they have \[5, 1\]"):
        metrics_of(p=[P], y=[0])
