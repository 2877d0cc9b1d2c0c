"""What Paddle runs only on a GPU, or gets wrong, against formulas in NumPy."""

import numpy as np
import pytest
from recorded.harness import rand

from oarlock import paddle
from oarlock.errors import OarlockError
from oarlock.paddle import nn, static
from oarlock.paddle.static.nn import control_flow

F, LABEL = nn.functional, np.array([1, 0, 3])
pytestmark = pytest.mark.usefixtures("as_2_4")


def eagerly(function, *arrays):
    with paddle.fluid.dygraph.guard():
        return [each.numpy() for each in function(*map(paddle.to_tensor, arrays))]


def in_a_program(function, *arrays):
    feed = {f"x{at}": each for at, each in enumerate(arrays)}
    outputs = function(*(static.data(name, [None, *each.shape[1:]], each.dtype) for name, each in feed.items()))
    exe = static.Executor(paddle.CPUPlace())
    exe.run(static.default_startup_program())
    return exe.run(feed=feed, fetch_list=list(outputs))


@pytest.fixture(params=[eagerly, in_a_program])
def run(request):
    return request.param


def softmax(scores):
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def test_margin_cross_entropy(run):
    def function(x, label):
        return F.margin_cross_entropy(x, label, 1.1, 0.3, 0.2, 8.0, return_softmax=True, reduction=None)

    cosines, own = rand(3, 4) * 0.9, (np.arange(3), LABEL)
    loss, chances = run(function, cosines, LABEL)
    cosines[own] = np.cos(1.1 * np.arccos(cosines[own]) + 0.3) - 0.2
    np.testing.assert_allclose(chances, softmax(8 * cosines), 1e-4)
    np.testing.assert_allclose(loss[:, 0], -np.log(softmax(8 * cosines)[own]), 1e-4)


@pytest.mark.parametrize("count", [2, 6])
def test_class_center_sample_takes_the_labels_classes_first(run, count):
    positions, classes = run(lambda label: F.class_center_sample(label, 9, count), np.array([7, 2, 7, 4]))
    assert (positions.tolist(), classes[:3].tolist()) == ([2, 0, 2, 1], [2, 4, 7])
    assert len(set(classes) & set(range(9))) == len(classes) == max(count, 3)


def test_sparse_attention(run):
    q, k, v = (rand(1, 2, 3, 4, salt=salt) for salt in range(3))
    offsets, columns = np.int32([[[0, 2, 3, 5], [0, 1, 2, 4]]]), np.int32([[[0, 1, 1, 0, 2], [1, 0, 1, 2, 0]]])
    allowed = np.array([[[1, 1, 0], [0, 1, 0], [1, 0, 0]], [[0, 1, 0], [1, 0, 0], [0, 1, 0]]])  # less the padded key
    (out,) = run(lambda *inputs: [F.sparse_attention(*inputs)], q, k, v, offsets, columns, np.float32([[1, 1, 0]]))
    np.testing.assert_allclose(out, softmax(np.where(allowed, q @ k.swapaxes(2, 3) / 2, -np.inf)) @ v, 1e-5, 1e-6)


def test_scaled_dot_product_attention(run):
    q, k, v, mask = (*(rand(2, 2, 3, 4, salt=salt) for salt in range(3)), rand(2, 1, 3, 3))
    inputs = [each.swapaxes(1, 2).copy() for each in (q, k, v)]
    (out,) = run(lambda *given: [F.scaled_dot_product_attention(*given, is_causal=True)], *inputs, mask)
    scores = np.where(np.tri(3), q @ k.swapaxes(2, 3) / 2 + mask, -np.inf)
    np.testing.assert_allclose(out.swapaxes(1, 2), softmax(scores) @ v, 1e-5, 1e-6)


def test_smoothed_labels_along_another_axis_skip_the_ignored(run):
    logits, label = rand(2, 3, 2), np.array([[2, 255], [0, 1]])
    (loss,) = run(lambda x, y: [F.cross_entropy(x, y, ignore_index=255, axis=1, label_smoothing=0.3)], logits, label)
    rows = np.log(softmax(logits.swapaxes(1, 2)))[label != 255]
    np.testing.assert_allclose(loss, -((np.eye(3)[[2, 0, 1]] * 0.7 + 0.1) * rows).sum() / 3, 1e-5)


def test_a_weighted_squared_multi_margin_loss_has_no_term_for_the_label(run):
    def function(x, label):
        return [F.multi_margin_loss(x, label, 2, weight=paddle.assign(np.float32([1, 3])), reduction="none")]

    np.testing.assert_allclose(run(function, np.float32([[1, 1.5], [0, 4]]), np.array([1, 1]))[0], [1.5**2 / 2, 0])


def test_beam_search_is_the_same_in_a_program():
    def function(start):
        attrs = [nn.initializer.Assign(rand(*shape) * 2) for shape in ([5, 3], [9, 3], [3, 5])]
        cell = nn.GRUCell(3, 3, attrs[1], attrs[1], False, False)
        decoder = nn.BeamSearchDecoder(
            cell, 0, 1, 2, nn.Embedding(5, 3, weight_attr=attrs[0]), nn.Linear(3, 5, attrs[2])
        )
        return nn.dynamic_decode(decoder, start, 3, return_length=True)[::2]

    np.testing.assert_equal(in_a_program(function, rand(2, 3)), eagerly(function, rand(2, 3)))


@pytest.mark.usefixtures("eager_mode")
def test_the_variance_of_a_gaussian_loss_gets_its_gradient():
    variance = paddle.to_tensor([2.0], stop_gradient=False)
    F.gaussian_nll_loss(paddle.zeros([1]), paddle.full([1], 4.0), variance).backward()
    assert variance.grad.item() == (1 / 2 - 16 / 4) / 2
    with pytest.raises(OarlockError, match="negative variance"):
        F.gaussian_nll_loss(variance, variance, -variance)


@pytest.mark.usefixtures("eager_mode")
def test_conversion_to_sync_batch_norm_keeps_weights_modes_and_sharing():
    norm, x = nn.BatchNorm1D(2, bias_attr=False), paddle.to_tensor(rand(4, 2))
    norm.weight.set_value(rand(2))
    norm(x)
    norm.eval()
    model = nn.Sequential(nn.Sequential(norm), norm)
    before, parameters = model(x).numpy(), model.parameters()
    assert nn.SyncBatchNorm.convert_sync_batchnorm(model) is model
    assert type(model[1]) is nn.SyncBatchNorm
    assert model[0][0] is model[1]
    assert list(map(id, model.parameters())) == list(map(id, parameters))
    np.testing.assert_array_equal(model(x).numpy(), before)


def test_tensors_give_rates_values_and_sizes(run):
    def function(x, half, sizes):
        half, sizes = half[0], sizes[0]
        pooled, mask = F.max_pool2d(x, 2, return_mask=True)
        return (
            F.dropout(x, half / 2, training=False, mode="downscale_in_infer"),
            F.pad(x, [0, 0, 0, 0, 0, 1, 0, 0], value=half),
            F.adaptive_avg_pool2d(x, sizes),
            F.max_unpool2d(pooled, mask, 2, output_size=[sizes[1], sizes[1]]),
        )

    x = np.float32([[[[1, 2], [3, 4]]]])
    expected = x * 0.75, [[[[1, 2], [3, 4], [0.5, 0.5]]]], [[[[2, 3]]]], [[[[0, 0], [0, 4]]]]
    np.testing.assert_equal(run(function, x, np.float32([[0.5]]), np.int32([[1, 2]])), list(map(np.array, expected)))


def test_a_false_assert_stops_the_run_and_shows_its_data(run):
    def function(x):
        control_flow.Assert(x.sum() < 0, [x], 2)
        return [x]

    with pytest.raises(ValueError, match=r"an Assert failed, with \[1, 2\]"):
        run(function, np.array([1, 2, 3]))
