"""Against the sum over all paths."""

import itertools

import numpy as np
import pytest
from v2.checks import Case, dense, ids, sequences

from oarlock.errors import ArgumentError, RunError
from oarlock.paddle import v2 as paddle

L = paddle.layer
LENGTHS = [4, 2, 3, 2, 1]
P, Y = sequences(LENGTHS, 4, low=0.1), [[1, 2], [], [1, 1], [1, 1], [1]]  # the fourth label cannot fit


def cost(p, label, blank):
    paths = itertools.product(range(4), repeat=len(p))
    fitting = [each for each in paths if [token for token, _ in itertools.groupby(each) if token != blank] == label]
    return [-np.log(sum(p[range(len(p)), each].prod() for each in fitting)) if fitting else 0]


def softmax(x):
    return np.exp(x) / np.exp(x).sum(1, keepdims=True)


def test_ctc_does_not_normalise():
    Case(L.ctc(dense("x", 4, 1), ids("y", 3, 1)), x=P, y=Y).check([cost(*each, 3) for each in zip(P, Y)], lengths=[])


def test_ctc_of_a_zero_probability():
    p = np.array([[0, 0.5, 0, 0.5], [0, 1, 0, 0]])
    case = Case(L.ctc(dense("x", 4, 1), ids("y", 3, 1)), x=[p], y=[[1]])
    case.check([[0]], gradients=False)
    np.testing.assert_allclose(case.input_gradients()["x"], [[0, -1, 0, -1], [0, -1, 0, -0.5]], atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"blank": 3, "size": 4}])
def test_warp_ctc(options):
    case = Case(L.warp_ctc(dense("x", 4, 1), ids("y", 3, 1), **options), x=P, y=Y)
    case.check([cost(softmax(x), y, options.get("blank", 0)) for x, y in zip(P, Y)], lengths=[])


@pytest.mark.parametrize("layer", [L.ctc, L.warp_ctc])
def test_norm_by_times_divides_only_the_gradient(layer):
    x, y = dense("x", 4, 1), ids("y", 3, 1)
    plain, divided = (Case(layer(x, y, norm_by_times=each), x=P, y=Y) for each in (False, True))
    np.testing.assert_array_equal(divided.result(), plain.result())
    steps = np.repeat(LENGTHS, LENGTHS)[:, None]
    np.testing.assert_allclose(divided.input_gradients()["x"], plain.input_gradients()["x"] / steps)


def test_mistakes():
    x, y = dense("x", 4, 1), ids("y", 3, 1)
    with pytest.raises(ArgumentError, match="size must be 4"):
        L.ctc(x, y, size=3)
    with pytest.raises(ArgumentError, match="blank must be from 0 to 3"):
        L.warp_ctc(x, y, blank=4)
    with pytest.raises(ArgumentError, match="must be Linear, but has tanh"):
        L.warp_ctc(L.fc(x, 4), y)
    with pytest.raises(RunError, match="warp_ctc takes logits"):
        Case(L.ctc(x, y), x=[-P[0]], y=Y[:1]).result()
    with pytest.raises(RunError, match="label 3"):
        Case(L.ctc(x, ids("wide", 4, 1)), x=P[:1], wide=[[3]]).result()
