"""`paddle.sparse` against dense arithmetic, for what Paddle runs only on a GPU, and in programs."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from recorded.harness import rand

from oarlock import paddle
from oarlock.errors import OarlockError
from oarlock.paddle import sparse
from oarlock.paddle.sparse.nn import functional as F

pytestmark = pytest.mark.usefixtures("as_2_4", "eager_mode")
T = paddle.to_tensor


def thinned(*shape):
    return rand(*shape) * (rand(*shape, salt=1) > 0)


def close(got, expected):
    assert_allclose(got.numpy(), expected, atol=1e-5)


@pytest.mark.parametrize("batch", [(), (2,)])
def test_products(batch):
    a, b, c = thinned(*batch, 3, 4), thinned(*batch, 4, 5), thinned(*batch, 3, 5)
    for x in T(a).to_sparse_csr(), T(a).to_sparse_coo(a.ndim):
        close(sparse.matmul(x, T(b)), a @ b)
        close(sparse.matmul(x, T(b).to_sparse_csr()), a @ b)
        close(sparse.addmm(T(c), x, T(b), 2.0, 3.0), 2 * c + 3 * a @ b)
    close(sparse.masked_matmul(T(a), T(b), T(c).to_sparse_csr()), a @ b * (c != 0))


def test_coalesce_is_a_method_too():
    merged = sparse.sparse_coo_tensor([[2, 0, 2]], [1.0, 2.0, 4.0], [3]).coalesce()
    assert (merged.indices().tolist(), merged.values().tolist()) == ([[0, 2]], [2, 5])


def test_a_leaf_gets_a_sparse_gradient():
    x = sparse.sparse_coo_tensor([[0, 1], [2, 0]], [1.0, 2.0], stop_gradient=False)
    sparse.mv(x, T([3.0, 4.0, 5.0])).sum().backward()
    assert x.grad.is_sparse_coo()
    close(x.grad, [[0, 0, 5], [3, 0, 0]])


def test_a_dense_axis_moves_to_the_front():
    a = thinned(2, 3, 4)
    close(sparse.transpose(T(a).to_sparse_coo(2), [2, 0, 1]), a.transpose(2, 0, 1))


def test_saving_one_is_refused_and_the_old_file_stays(tmp_path):
    paddle.save({"x": T([1.0])}, path := str(tmp_path / "x"))
    for each in (x := T(thinned(3, 4)).to_sparse_csr()), {"x": x}, [x]:
        with pytest.raises(OarlockError, match="sparse"):
            paddle.save(each, path)
    assert paddle.load(path)["x"].tolist() == [1.0]


def test_a_tensor_with_no_entries():
    x = paddle.zeros([1, 3, 3, 2]).to_sparse_coo(3)
    close(
        F.subm_conv2d(F.conv2d(sparse.add(x, x), paddle.ones([2, 2, 2, 1])), paddle.ones([1, 1, 1, 1])),
        np.zeros((1, 2, 2, 1)),
    )
    assert paddle.zeros([2, 3]).to_sparse_csr().crows().tolist() == [0, 0, 0]


def test_attention_is_dense_attention_under_all_its_masks():
    q, k, v = (rand(2, 2, 3, 4, salt=salt) for salt in range(3))
    pattern, padding, causal = (
        (thinned(4, 3, 3) != 0) | (np.arange(3) == 0),
        np.array([[1, 1, 0], [1, 1, 1]]),
        np.tri(3),
    )
    weights = np.exp(q @ k.swapaxes(-1, -2) / 2) * pattern.reshape(2, 2, 3, 3) * padding[:, None, None] * causal
    got = F.attention(T(q), T(k), T(v), T(pattern, "float32").to_sparse_csr(), T(padding), T(causal))
    close(got, weights / weights.sum(-1, keepdims=True) @ v)


@pytest.mark.parametrize("padding", ["SAME", [1, 0, 0, 2]])
def test_a_convolution_is_the_dense_one(padding):
    x, weight = T(thinned(2, 6, 5, 2)), T(rand(3, 2, 2, 3))
    dense = paddle.nn.functional.conv2d(x, weight.transpose([3, 2, 0, 1]), None, 2, padding, data_format="NHWC")
    close(F.conv2d(x.to_sparse_coo(3), weight, None, 2, padding), dense.numpy())


def test_principal_components():
    a = thinned(8, 5)
    u, s, v = sparse.pca_lowrank(T(a).to_sparse_coo(2), 5)
    close(u * s @ v.T, a - a.mean(0))


def test_a_network_is_saved_for_any_number_of_points(tmp_path):
    class Net(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = sparse.nn.SubmConv3D(2, 2, [1, 1, 3]), sparse.nn.BatchNorm(2)

        def forward(self, indices, values):
            x = sparse.sparse_coo_tensor(indices, values, [None, 2, 2, 4, 2])
            return F.max_pool3d(F.relu(sparse.add(self.norm(self.conv(x)), x)), 2).to_dense()

    (net := Net()).eval()
    specs = [paddle.static.InputSpec([4, None], "int64"), paddle.static.InputSpec([None, 2])]
    paddle.jit.save(net, str(tmp_path / "net"), specs)
    loaded = paddle.jit.load(str(tmp_path / "net"))
    for batch in 1, 3:
        x = T(thinned(batch, 2, 2, 4, 2)).to_sparse_coo(4)
        close(loaded(x.indices(), x.values()), net(x.indices(), x.values()).numpy())


def test_copies_keep_the_entries():
    x = T(dense := thinned(3, 4)).to_sparse_csr()
    for each in copy.deepcopy(x), pickle.loads(pickle.dumps(x)), x.detach():
        assert each.is_sparse_csr()
        close(each, dense)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda x: paddle.exp(x), "got a sparse one"),
        (lambda x: sparse.sin(x.to_dense()), "expected a sparse tensor"),
        (lambda x: sparse.matmul(x, paddle.ones([2, 2])), "cannot multiply"),
        (lambda x: sparse.reshape(x, [4, 2]), "cannot take the shape"),
        (lambda x: sparse.sparse_coo_tensor([[0], [5]], [1.0], [9, 2]), "a shape of at least"),
        (lambda x: sparse.sparse_csr_tensor([0, 2, 1], [0], [1.0], [2, 2]), "crows must rise"),
    ],
)
def test_misuse(misuse, message):
    with pytest.raises(OarlockError, match=message):
        misuse(paddle.ones([2, 3]).to_sparse_coo(2))
