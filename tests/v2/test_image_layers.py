import math

import numpy as np
import pytest
from v2.checks import Case, dense, ids, numbers, sequences
from v2.windows import convolved, flat, pooled, spread

from oarlock.errors import ArgumentError
from oarlock.paddle import v2 as paddle

L, A, P, N = paddle.layer, paddle.activation, paddle.pooling, paddle.networks
X = numbers(2, 4, 5, 7)


def image():
    return dense("x", X[0].size, height=5, width=7)


def configs(output):
    return {each.name: each for each in paddle.topology.Topology(output).proto().parameters}


@pytest.mark.parametrize(
    ("options", "shape", "geometry"),
    [
        ({"filter_size": 3}, (6, 4, 3, 3), {}),
        (
            {"filter_size": (3, 2), "stride": (2, 1), "padding": (0, 1)},
            (6, 4, 2, 3),
            {"strides": (1, 2), "paddings": (1, 0)},
        ),
        (
            {"filter_size": 3, "filter_size_y": 1, "stride_y": 2, "padding_y": 1},
            (6, 4, 1, 3),
            {"strides": (2, 1), "paddings": (1, 0)},
        ),
        (
            {"filter_size": 2, "groups": 2, "dilation": 3, "dilation_y": 2},
            (6, 2, 2, 2),
            {"groups": 2, "dilations": (2, 3)},
        ),
        (
            {"filter_size": (3, 2), "trans": True, "stride": 2, "padding": 1},
            (4, 6, 2, 3),
            {"strides": 2, "paddings": 1},
        ),
        ({"filter_size": 2, "trans": True, "groups": 2, "dilation": 2}, (4, 3, 2, 2), {"groups": 2, "dilations": 2}),
        ({"filter_size": 3, "shared_biases": False}, (6, 4, 3, 3), {}),
    ],
)
def test_img_conv(options, shape, geometry):
    conv = L.img_conv(image(), num_filters=6, name="c", **options)
    case = Case(conv, x=flat(X))
    out = (spread if options.get("trans") else convolved)(X, case.weights["_c.w0"].reshape(shape), **geometry)
    bias = case.weights["_c.wbias"].reshape((6, 1, 1) if options.get("shared_biases", True) else out.shape[1:])
    assert (conv.num_filters, conv.height, conv.width) == out.shape[1:]
    case.check(flat(np.maximum(out + bias, 0)))


def test_a_sequence_of_images_stays_a_sequence():
    steps = sequences([2, 1], 2 * 12)
    case = Case(L.img_pool(L.img_conv(dense("x", 24, 1), 2, 3, "c", 2, A.Linear(), bias_attr=False), 2), x=steps)
    out = convolved(np.concatenate(steps).reshape(3, 2, 4, 3), case.weights["_c.w0"].reshape(3, 2, 2, 2))
    case.check(flat(pooled(out, np.max, 2)), lengths=[[2, 1]])


def test_a_reused_param_gets_each_layers_deviation():
    attr = paddle.attr.Param()
    first = L.img_conv(image(), (3, 1), 6, "a", param_attr=attr, bias_attr=paddle.attr.Param())
    found = configs(L.img_conv(L.img_conv(first, 1, 2, "b", param_attr=attr), 1, 2, "c"))
    deviations = [found[name].initial_std for name in ("_a.w0", "_b.w0", "_c.w0", "_a.wbias")]
    assert deviations == pytest.approx([math.sqrt(2 / 36), math.sqrt(2 / 6), 1, 1 / math.sqrt(6)])
    assert (found["_a.w0"].dims, found["_a.wbias"].dims) == ([], [6, 1])


@pytest.mark.parametrize(
    ("options", "reduce"),
    [
        ({}, np.max),
        ({"pool_type": P.CudnnMax()}, np.max),
        ({"pool_type": P.Avg()}, np.mean),
        ({"pool_type": P.Avg(), "exclude_mode": False}, lambda x, axis: x.sum(axis) / 6),
        ({"pool_type": P.CudnnAvgInclPad()}, lambda x, axis: x.sum(axis) / 6),
    ],
)
def test_img_pool(options, reduce):
    pool = L.img_pool(image(), 3, stride=3, padding=1, pool_size_y=2, stride_y=2, padding_y=0, **options)
    assert pool.size == 4 * 3 * 3
    Case(pool, x=flat(X)).check(flat(pooled(X, reduce, (2, 3), (2, 3), (0, 1))))


def test_ceil_mode_changes_only_the_declared_size():
    pool = L.img_pool(image(), 2, stride=2, ceil_mode=False)
    assert (pool.height, pool.width) == (2, 3)
    Case(pool, x=flat(X)).check(flat(pooled(X, np.max, 2, 2)))


def normalized(x, weights, mean, variance, epsilon=1e-5):
    """`x` is [samples, channels, pixels]."""
    scale, shift = weights["_n.w0"].reshape(-1, 1), weights.get("_n.wbias", np.zeros(1)).reshape(-1, 1)
    return flat((x - mean.reshape(-1, 1)) / np.sqrt(variance.reshape(-1, 1) + epsilon) * scale + shift)


def moving(case):
    return [np.array(case.machine.store.scope.find_var(name).get_tensor()) for name in ("_n.w1", "_n.w2")]


@pytest.mark.parametrize(
    ("shape", "layout", "options"),
    [
        ((3, 2, 6), {"height": 2, "width": 3}, {}),
        ((3, 2, 4), {}, {"num_channels": 2, "bias_attr": False, "use_global_stats": True}),
        ((3, 5, 1), {}, {"epsilon": 0.1, "moving_average_fraction": 0.6}),
        ((1, 5, 1), {}, {}),
        ((3, 2, 12), {"depth": 2, "height": 2, "width": 3}, {"img3D": True}),
    ],
)
def test_batch_norm(shape, layout, options):
    x, epsilon, kept = numbers(*shape), options.get("epsilon", 1e-5), options.get("moving_average_fraction", 0.9)
    case = Case(L.batch_norm(dense("x", x[0].size, **layout), A.Linear(), "n", **options), x=flat(x))
    case.weights["_n.w2"] += 1.5
    before, batch = [case.weights[name].ravel() for name in ("_n.w1", "_n.w2")], [x.mean((0, 2)), x.var((0, 2))]
    case.check(normalized(x, case.weights, *before, epsilon))
    np.testing.assert_array_equal(moving(case), before)
    np.testing.assert_allclose(case.result(training=True), normalized(x, case.weights, *batch, epsilon), atol=2e-5)
    np.testing.assert_allclose(moving(case), kept * np.array(before) + (1 - kept) * np.array(batch), atol=1e-6)


def test_batch_norm_can_measure_while_testing():
    x = numbers(3, 4, 1)
    case = Case(L.batch_norm(dense("x", 4), name="n", use_global_stats=False), x=flat(x))
    case.check(np.maximum(normalized(x, case.weights, x.mean(0), x.var(0)), 0))
    np.testing.assert_allclose(moving(case)[0], 0.9 * case.weights["_n.w1"][0] + 0.1 * x.mean((0, 2)), atol=1e-6)


def test_batch_norm_in_a_group_moves_at_every_step():
    steps = sequences([2, 2, 2], 4)
    case = Case(
        L.recurrent_group(lambda x: L.batch_norm(x, mean_var_names=["_n.w1", "_n.w2"]), dense("x", 4, 1)), x=steps
    )
    case.run(training=True)
    first, second = np.mean(steps, 0)
    np.testing.assert_allclose(
        moving(case)[0], 0.81 * case.weights["_n.w1"][0] + 0.09 * first + 0.1 * second, atol=1e-6
    )
    case.check_gradients()


def test_the_parameters_of_batch_norm():
    found = configs(L.batch_norm(image(), name="n", mean_var_names=["m", "v"]))
    assert [(name, each.dims, each.initial_mean, each.initial_std, each.is_static) for name, each in found.items()] == [
        ("_n.w0", [], 1, 0, False),
        ("m", [1, 4], 0, 0, True),
        ("v", [1, 4], 0, 0, True),
        ("_n.wbias", [1, 4], 0, 0, False),
    ]


def test_an_array_brings_its_own_height_and_width():
    output = L.img_pool(L.img_conv(dense("x", 81), (3, 2), 2, "c", 1, A.Linear(), bias_attr=False), 2, stride=2)
    for x in numbers(2, 4, 11), numbers(3, 1, 5, 6):
        case = Case(output, x=x)
        out = convolved(x.reshape(len(x), 1, *x.shape[-2:]), case.weights["_c.w0"].reshape(2, 1, 2, 3))
        case.check(flat(pooled(out, np.max, 2, 2)))


def test_a_cnn_is_fused_and_keeps_its_images():
    x = N.simple_img_conv_pool(dense("x", 144), 3, 8, 2, num_channel=1, pool_stride=2)
    x = N.img_conv_bn_pool(x, 3, 8, 2)
    case = Case(L.classification_cost(L.fc(x, 3, A.Softmax()), ids("y", 3)), x=numbers(2, 144), y=[0, 2])
    case.run(training=True)
    program = case.machine.built(True, {}).program
    (plan,) = program.compiled.values()
    assert [op.type for op in program.global_block().ops].count("reshape2") == 2
    assert (plan.code.source.count("= conv_bias("), plan.code.source.count("= channels_last(")) == (2, 1)


def test_the_layers_of_the_networks():
    def layers(output):
        return [(each.name, each.active_type, each.size) for each in paddle.topology.Topology(output).proto().layers][
            1:
        ]

    x = image()
    assert layers(N.img_conv_bn_pool(x, 2, 3, 2, pool_stride=2)) == [
        ("__conv_bn_pool_0___conv", "", 72),
        ("__conv_bn_pool_0___bn", "relu", 72),
        ("__conv_bn_pool_0___pool", "", 18),
    ]
    assert layers(N.img_conv_group(x, [2, 3], 2, conv_with_batchnorm=[True, False], conv_act=A.Tanh())) == [
        ("__conv_0__", "", 70),
        ("__batch_norm_0__", "tanh", 70),
        ("__conv_1__", "tanh", 105),
        ("__pool_0__", "", 72),
    ]


def test_the_vgg_networks_have_their_known_sizes():
    assert sum(each.size for each in configs(N.vgg_16_network(dense("x", 3 * 224 * 224), 3)).values()) == 138_357_544
    small = paddle.topology.Topology(N.small_vgg(dense("y", 3 * 32 * 32), 3, 10)).proto().layers
    assert [each.size for each in small if each.type == "pool"] == [64 * 256, 128 * 64, 256 * 16, 512 * 4, 512]
    assert sum(each.type == "batch_norm" for each in small) == 11


def test_img_separable_conv():
    case = Case(N.img_separable_conv(image(), 4, 3, 3, 2, 1, 2, bias_attr=False, name="s"), x=flat(X))
    depthwise = convolved(X, case.weights["_s_depthwise_conv.w0"].reshape(8, 1, 3, 3), 2, 1, groups=4)
    case.check(flat(np.maximum(convolved(depthwise, case.weights["_s_pointwise_conv.w0"].reshape(3, 8, 1, 1)), 0)))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: L.img_conv(dense("x", 16), 3, 2), "num_channels is needed"),
        (lambda: L.img_conv(dense("x", 14), 3, 2, num_channels=1), "size 14, which is not 1 channels of 4 x 3"),
        (lambda: L.img_conv(image(), 6, 2), "does not fit"),
        (lambda: L.img_conv(image(), 3, 3, groups=2), "2 groups do not divide"),
        (lambda: L.img_conv(image(), 3, 2, stride=0), "stride must be at least 1"),
        (lambda: L.img_conv(image(), (3, 3, 3), 2), "a list of 2"),
        (lambda: L.img_conv(image(), 3, 2, layer_type="exconvt"), "layer_type must be"),
        (lambda: L.img_pool(image(), 2, pool_type=P.Sum()), "but got Sum"),
        (lambda: L.batch_norm(image(), epsilon=0), "at least 1e-5"),
        (lambda: N.img_conv_group(image(), [2, 2], 2, conv_padding=[1]), "conv_padding is a list of 1"),
    ],
)
def test_bad_arguments(build, message):
    with pytest.raises(ArgumentError, match=message):
        build()
