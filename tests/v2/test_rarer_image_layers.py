"""Image layers other than convolution, pooling and batch norm in two dimensions."""

import math

import numpy as np
import pytest
from v2.checks import Case, T, dense, ids, numbers
from v2.windows import convolved, flat, pooled, spread

from oarlock.errors import ArgumentError, OarlockError
from oarlock.paddle import v2 as paddle

L, A, P = paddle.layer, paddle.activation, paddle.pooling
X, VOLUME = numbers(2, 4, 5, 7), numbers(2, 4, 3, 4, 5)


def image(x=X, name="x"):
    return dense(name, x[0].size, **dict(zip(("width", "height", "depth"), x.shape[:1:-1])))


@pytest.mark.parametrize("size", [3, 4])
def test_img_cmrnorm(size):
    starts = np.arange(4) - (size - 1) // 2
    sums = np.stack([np.square(X[:, max(start, 0) : start + size]).sum(1) for start in starts], 1)
    Case(L.img_cmrnorm(image(), size, 2.0, 0.6), x=flat(X)).check(flat(X * (1 + 2 / size * sums) ** -0.6))


def test_cross_channel_norm():
    case = Case(L.cross_channel_norm(image(), "n"), x=flat(X))
    case.check(flat(case.weights["_n.w0"][..., None] * X / np.sqrt(np.square(X).sum(1, keepdims=True) + 1e-6)))


def test_maxout():
    output = L.maxout(image(), 2)
    assert (output.num_filters, output.height, output.width) == (None, 5, 7)
    Case(output, x=flat(X)).check(flat(np.maximum(X[:, ::2], X[:, 1::2])))


@pytest.mark.parametrize(("pool_type", "reduce"), [(None, np.max), (P.Avg(), np.mean)])
def test_spp(pool_type, reduce):
    output = L.spp(dense("x", 4 * 16), num_channels=4, pool_type=pool_type, pyramid_height=2)
    quarters = [X[..., :2, :3], X[..., :2, 3:], X[..., 2:, :3], X[..., 2:, 3:]]
    levels = [reduce(X, (2, 3)), np.stack([reduce(each, (2, 3)) for each in quarters], 2)]
    Case(output, x=X).check(np.hstack(list(map(flat, levels))))


def test_roi_pool():
    regions = [[[1, 0, 0, 9, 7], [0, 3, 1, 12, 5]], [[1, 10, 6, 21, 9]]]
    expected = np.zeros((3, 4, 2, 3))
    for out, (at, *corners) in zip(expected, regions[0] + regions[1]):
        left, top, right, bottom = (math.floor(each / 2 + 0.5) for each in corners)
        down, across = np.linspace(top, bottom + 1, 3), np.linspace(left, right + 1, 4)
        for i, j in np.ndindex(2, 3):
            part = X[at, :, int(down[i]) : math.ceil(down[i + 1]), int(across[j]) : math.ceil(across[j + 1])]
            out[:, i, j] = part.max((1, 2)) if part.size else 0
    assert (expected == 0).any()
    output = L.roi_pool(image(), dense("r", 5, 1), 3, 2, 0.5)
    Case(output, x=flat(X), r=regions).check(flat(expected), lengths=[[2, 1]])
    with pytest.raises(OarlockError, match="image must be from 0 to 1"):
        Case(output, x=flat(X), r=[[[2, 0, 0, 1, 1]], []]).run()


def test_pad():
    output = L.pad(image(), [1, 0], [0, 2], [3, 1])
    assert (output.num_filters, output.height, output.width) == (5, 7, 11)
    Case(output, x=flat(X)).check(flat(np.pad(X, [(0, 0), (1, 0), (0, 2), (3, 1)])))


def test_bilinear_interp():
    def stretched(x, axis, size):
        places = np.linspace(0, x.shape[axis] - 1, size)
        return np.apply_along_axis(lambda line: np.interp(places, range(len(line)), line), axis, x)

    Case(L.bilinear_interp(image(), 4, 8), x=flat(X)).check(flat(stretched(stretched(X, 2, 8), 3, 4)))


def blocks(x, size, strides, paddings):
    counts = [max(math.ceil((n + 2 * p - k) / s), 0) + 1 for n, k, s, p in zip(x.shape[2:], size, strides, paddings)]
    x = np.pad(x, [(0, 0), (0, 0), *((p, 20) for p in paddings)])
    corners = [(n, i * strides[0], j * strides[1]) for n, i, j in np.ndindex(len(x), *counts)]
    return np.array([x[n, :, i : i + size[0], j : j + size[1]].ravel() for n, i, j in corners])


@pytest.mark.parametrize("geometry", [((2, 3), (2, 3), (0, 1)), ((5, 1), (1, 1), (0, 0)), ((9, 2), (2, 4), (1, 0))])
def test_block_expand(geometry):
    expected = blocks(X, *geometry)
    output = L.block_expand(image(), *(each for pair in geometry for each in pair[::-1]))
    Case(output, x=flat(X)).check(expected, lengths=[[len(expected) // 2] * 2])


def spectrogram_steps():
    conv = L.img_conv(L.data("x", T.dense_array(64)), (3, 2), 2, "c", 1, A.Linear(), stride=2, bias_attr=False)
    return L.block_expand(L.batch_norm(conv, A.BRelu(), "n"), 2, 4, 2, 1)


def test_a_spectrogram_of_any_width_becomes_a_sequence():
    output = spectrogram_steps()
    for width, steps in (9, 2), (15, 4):
        case = Case(output, x=(x := numbers(3, 8, width)))
        out = convolved(x[:, None], case.weights["_c.w0"].reshape(2, 1, 2, 3), 2)
        out = (out - out.mean((0, 2, 3), keepdims=True)) / np.sqrt(out.var((0, 2, 3), keepdims=True) + 1e-5)
        out = out * case.weights["_n.w0"].reshape(2, 1, 1) + case.weights["_n.wbias"].reshape(2, 1, 1)
        expected = blocks(out.clip(0, 24), (4, 2), (1, 2), (0, 0))
        np.testing.assert_allclose(case.result(training=True), expected, atol=2e-5)
        assert case.lengths() == [[steps] * 3]
        case.check_gradients()


def test_spectrograms_of_changing_width_train():
    scores = L.fc(L.pooling(spectrogram_steps(), P.Avg()), 2, A.Softmax())
    cost = L.classification_cost(scores, ids("y", 2))
    parameters = paddle.parameters.create(cost)
    trainer = paddle.trainer.SGD(cost, parameters, paddle.optimizer.Adam(learning_rate=0.05))
    batches = [[(numbers(8, width, seed=at) + at % 2, at % 2) for at in range(6)] for width in (7, 12, 9)]
    trainer.train(lambda: iter(batches), num_passes=15)
    assert parameters["_n.w2"].min() > 0
    found = paddle.infer(scores, parameters, [(numbers(8, 20) + label,) for label in (0, 1)])
    assert found.argmax(1).tolist() == [0, 1]


def test_rotate():
    Case(L.rotate(dense("x", X[0].size), 5, 7), x=flat(X)).check(flat(np.rot90(X, -1, (2, 3))))


def test_crop():
    x, model = image(), numbers(2, 1, 2, 3)
    Case(L.crop(x, [1, 2, 3], 1, [2, 2, 3, 4]), x=flat(X)).check(flat(X[:, 1:3, 2:5, 3:7]))
    Case(L.crop([x, image(model, "m")], [2]), x=flat(X), m=flat(model)).check(flat(X[..., 2:4, 2:5]))
    changing = L.img_pool(dense("free", 4), 1, num_channels=1)
    Case(L.crop([x, changing], [0, 1]), x=flat(X), free=numbers(2, 4, 5)).check(flat(X[..., :4, 1:6]))


@pytest.mark.parametrize(("axis", "size"), [(1, 140), (2, 28), (3, 4)])
def test_switch_order(axis, size):
    output = L.switch_order(image(), reshape_axis=axis, act=A.Tanh())
    assert output.size == size
    Case(output, x=flat(X)).check(np.tanh(X.transpose(0, 2, 3, 1).reshape(-1, size)))


def test_scale_sub_region():
    output, expected = L.scale_sub_region(image(), dense("box", 6), 3.0), X.copy()
    expected[0, :2, 1:5, 2:3] *= 3
    expected[1, 3:, :1] *= 3
    Case(output, x=flat(X), box=[[1, 2, 2, 5, 3, 3], [4, 4, 1, 1, 1, 7]]).check(flat(expected))
    with pytest.raises(OarlockError, match="indices must be from 1"):
        Case(output, x=flat(X), box=[[0, 2, 2, 5, 3, 3]] * 2).run()


@pytest.mark.parametrize(
    ("padding", "options"),
    [(1, {"upsample_size": 7, "upsample_size_y": 5}), (0, {"scale": 2, "pad_out_x": True, "pad_out_y": True})],
)
def test_upsample(padding, options):
    window = 2 + 3 * padding
    pool = L.img_pool(image(), window, stride=window, padding=padding, pool_type=P.MaxWithMask())
    maxima = pooled(X, np.max, window, window, padding)
    y = numbers(*maxima.shape)
    maxima, wide = (
        each.repeat(window, 2).repeat(window, 3)[..., padding : padding + 5, padding : padding + 7]
        for each in (maxima, y)
    )
    Case(L.upsample([image(y, "y"), pool], **options), x=flat(X), y=flat(y)).check(flat(wide * (maxima == X)))


@pytest.mark.parametrize("trans", [False, True])
def test_img_conv3d(trans):
    output = L.img_conv3d(image(VOLUME), (3, 2, 1), 6, "c", None, A.Tanh(), 2, (2, 1, 1), (1, 0, 0), trans=trans)
    case, geometry = Case(output, x=flat(VOLUME)), {"strides": (1, 1, 2), "paddings": (0, 0, 1), "groups": 2}
    if trans:
        filters = np.moveaxis(case.weights["_c.w0"].reshape(2, 3, 1, 2, 3, 2), -1, 1).reshape(4, 3, 1, 2, 3)
        out = spread(VOLUME, filters, **geometry)
    else:
        out = convolved(VOLUME, case.weights["_c.w0"].reshape(6, 2, 1, 2, 3), **geometry)
    assert (output.depth, output.height, output.width) == out.shape[2:]
    case.check(flat(np.tanh(out + case.weights["_c.wbias"].reshape(6, 1, 1, 1))))


@pytest.mark.parametrize(("pool_type", "reduce"), [(None, np.max), (P.Avg(), np.mean)])
def test_img_pool3d(pool_type, reduce):
    output = L.img_pool3d(image(VOLUME), [3, 3, 2], pool_type=pool_type, stride=2, stride_z=1, padding=[1, 0, 0])
    Case(output, x=flat(VOLUME)).check(flat(pooled(VOLUME, reduce, (2, 3, 3), (1, 2, 2), (0, 0, 1))))


def test_conv_projections_joined():
    x = image()
    terms = [L.conv_projection(x, (3, 1), 2, padding=(1, 0), groups=2), L.conv_projection(x, 1, 3)]
    case = Case(L.img_pool(L.concat(terms, name="j", bias_attr=True), 2, num_channels=5), x=flat(X))
    first = convolved(X, case.weights["_j.w0"].reshape(2, 2, 1, 3), paddings=(0, 1), groups=2)
    out = np.concatenate([first, convolved(X, case.weights["_j.w1"].reshape(3, 4, 1, 1))], 1)
    case.check(flat(pooled(out + case.weights["_j.wbias"].reshape(5, 1, 1), np.max, 2)))


def test_a_transposed_conv_projection():
    case = Case(L.mixed(input=L.conv_projection(image(), 2, 3, stride=2, trans=True), name="m"), x=flat(X))
    case.check(flat(spread(X, case.weights["_m.w0"].reshape(4, 3, 2, 2), 2)))


@pytest.mark.parametrize(("trans", "formula", "shape"), [(False, convolved, (3, 4)), (True, spread, (4, 3))])
def test_conv_operator(trans, formula, shape):
    filters = numbers(2, *shape, 2, 3)
    term = L.conv_operator(image(), dense("f", 72), 3, 3, stride=2, padding=1, filter_size_y=2, stride_y=1, trans=trans)
    expected = np.concatenate([formula(x[None], own, (1, 2), 1) for x, own in zip(X, filters)])
    Case(L.mixed(input=term), x=flat(X), f=flat(filters)).check(flat(expected))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: L.maxout(image(), 3), "runs of 3"),
        (lambda: L.pad(image(), [1]), "pad_c must be"),
        (lambda: L.block_expand(image()), "block's size must be at least 1"),
        (lambda: L.rotate(image(), 3, 3), "not images of 3 x 3"),
        (lambda: L.crop(image(), [3], shape=[1, 4, 3, 3]), "has no part"),
        (lambda: L.switch_order(dense("x", 4), reshape_axis=1), "no height and width"),
        (lambda: L.conv_operator(image(), dense("f", 5), 1, 1), "need a size of 4"),
        (lambda: Case(L.img_pool(image(), 2, None, None, P.Avg(), 2, 1), x=flat(X)).run(), "misses all 5 pixels"),
        (lambda: Case(L.spp(image(), pool_type=P.Avg(), pyramid_height=3), x=flat(X)).run(), "misses all 5 pixels"),
        (lambda: Case(L.upsample([L.img_pool(image(), 1)] * 2, scale=1), x=flat(X)).run(), "has no mask"),
    ],
)
def test_bad_arguments(build, message):
    with pytest.raises(ArgumentError, match=message):
        build()
