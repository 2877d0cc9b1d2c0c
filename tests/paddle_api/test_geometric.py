"""The random draws of `paddle.geometric`, and its errors. The rest is among the recorded samples."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oarlock import paddle
from oarlock.errors import OarlockError
from oarlock.paddle import geometric

pytestmark = pytest.mark.usefixtures("as_2_4", "eager_mode")
T = paddle.to_tensor
ROW, STARTS, DRAWS = [10, 11, 12, 13, 14], [0, 4, 4, 5], 4000


def test_neighbours_are_drawn_evenly_and_without_replacement():
    paddle.seed(1)
    drawn, counts, ids = geometric.sample_neighbors(T(ROW), T(STARTS), T([0, 1, 2] * DRAWS), 2, paddle.arange(5), True)
    assert counts.tolist() == [2, 0, 1] * DRAWS
    assert (drawn - 10).tolist() == ids.tolist()
    assert (np.diff(drawn.numpy().reshape(DRAWS, 3)) > 0).all()
    assert_allclose(np.bincount(ids.numpy()) / DRAWS, [0.5, 0.5, 0.5, 0.5, 1], atol=0.04)


def test_a_seed_repeats_the_draws():
    def draws():
        paddle.seed(5)
        neighbours = geometric.sample_neighbors(T(ROW), T(STARTS), T([0] * 20), 1)[0]
        return neighbours.tolist(), paddle.distribution.Beta(1.0, 2.0).sample([3]).tolist()

    assert draws() == draws()


def test_a_neighbour_is_drawn_in_proportion_to_its_weight():
    paddle.seed(1)
    drawn, _ = geometric.weighted_sample_neighbors(T(ROW), T(STARTS), T([1.0, 0, 3, 6, 1]), T([0] * DRAWS), 1)
    assert_allclose(np.bincount(drawn.numpy() - 10) / DRAWS, [0.1, 0, 0.3, 0.6], atol=0.04)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda x: geometric.segment_sum(x, T([1, 0])), "must be sorted"),
        (lambda x: geometric.send_u_recv(x, T([0, 1]), T([0, 5])), "dst_index holds 5, but there are 2 nodes"),
        (lambda x: geometric.send_u_recv(x, T([0]), T([0, 1])), "src_index has 1 edges"),
        (lambda x: geometric.sample_neighbors(T(ROW), T(STARTS), T([3])), "has 3 nodes"),
    ],
)
def test_misuse(misuse, message):
    with pytest.raises(OarlockError, match=message):
        misuse(paddle.ones([2, 3]))
