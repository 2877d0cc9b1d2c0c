import numpy as np

from recorded.harness import (
    Sample,
    fixed,
    fluid,
    ints,
    rand,
)
from recorded.samples._operators import L, appending, fed_operator, sample_of_2_4

IMAGE, LAST, VOLUME = rand(2, 2, 5, 4), rand(2, 5, 4, 2), rand(1, 2, 3, 4, 3)
TIES = np.round(rand(1, 2, 4, 4))
SMALL_IMAGE = rand(1, 2, 3, 4)
TREE = [[1, 2], [1, 3], [2, 4], [1, 5], [4, 6]]
FULL = [[2, 1], [2, 3], [3, 6], [3, 4], [2, 5]]
PADDED = [[2, 1], [2, 3], [0, 0], [0, 0], [0, 0]]


def on(x, layer, *args, smooth=True, **options):
    return Sample(lambda x: layer(x, *args, **options), x, smooth=smooth)


def tree_conv(other, *args, grad=False, **options):
    """Paddle's gradient is the derivative only for one output, and it leaves the rows of padding unset."""

    layer = (L if hasattr(fluid.layers, "tree_conv") else fluid.contrib.layers).tree_conv

    def build(nodes, edges):
        out = layer(nodes, edges, *args, **options)
        return out if other is FULL else out[:, :3]

    return Sample(build, rand(2, 6, 3), ints(TREE, other, dtype="int32"), grad=grad, smooth=True)


def unpooled_volume(x):
    window = {"ksize": [2, 2, 2], "strides": [2, 2, 2], "paddings": [0, 0, 0]}
    out, mask = fed_operator("max_pool3d_with_index", "X", "Out Mask", 2, **window)(x)
    mask.stop_gradient = True
    return fed_operator("unpool3d", "X Indices", unpooling_type="max", output_size=[2, 3, 4], **window)(out, mask)


def unpooled(x):
    window = {"ksize": [2, 2], "strides": [2, 2], "paddings": [1, 0]}
    out, mask = fed_operator("max_pool2d_with_index", "X", "Out Mask", 2, **window)(x)
    mask.stop_gradient = True
    return fed_operator("unpool", "X Indices", unpooling_type="max", **window)(out, mask)


SAMPLES = {
    "conv2d": on(IMAGE, L.conv2d, 3, 3, act="relu"),
    "conv2d one channel": on(rand(2, 1, 4, 4), L.conv2d, 2, 3, padding=1, bias_attr=False, act="tanh"),
    "conv2d strided": on(IMAGE, L.conv2d, 2, [3, 2], stride=[2, 1], padding=[1, 0]),
    "conv2d dilated": on(IMAGE, L.conv2d, 2, 2, dilation=2),
    "conv2d grouped": on(IMAGE, L.conv2d, 4, 3, groups=2),
    "conv2d depthwise": on(IMAGE, L.conv2d, 4, 3, groups=2, use_cudnn=False),
    "conv2d uneven padding": on(IMAGE, L.conv2d, 2, 3, padding=[0, 1, 2, 0]),
    "conv2d padding in pairs": on(IMAGE, L.conv2d, 2, 3, padding=[[0, 0], [0, 0], [1, 0], [1, 1]]),
    "conv2d same": on(IMAGE, L.conv2d, 2, 3, stride=2, padding="same"),
    "conv2d same dilated": on(IMAGE, L.conv2d, 2, 3, dilation=2, padding="SAME"),
    "conv2d valid": on(IMAGE, L.conv2d, 2, 3, stride=2, padding="VALID"),
    "conv2d NHWC": on(LAST, L.conv2d, 3, 3, padding=[1, 0, 0, 1], data_format="NHWC", act="sigmoid"),
    "conv2d float64": on(IMAGE.astype("float64"), L.conv2d, 2, 3),
    "conv3d": on(VOLUME, L.conv3d, 2, 2, stride=[1, 2, 1], padding=[0, 1, 0], act="relu"),
    "conv3d NDHWC": on(VOLUME, L.conv3d, 2, 2, padding="SAME", data_format="NDHWC"),
    "conv2d_transpose": on(rand(2, 2, 2, 3), L.conv2d_transpose, 3, filter_size=3, stride=2, padding=1, act="relu"),
    "conv2d_transpose dilated": on(rand(1, 2, 2, 3), L.conv2d_transpose, 2, filter_size=2, dilation=2),
    "conv2d_transpose with a spare channel": on(rand(1, 3, 2, 2), L.conv2d_transpose, 2, filter_size=2, groups=2),
    "conv2d_transpose grouped": on(rand(1, 4, 2, 2), L.conv2d_transpose, 2, filter_size=2, groups=2),
    "conv2d_transpose to a size": on(rand(1, 2, 3, 3), L.conv2d_transpose, 1, output_size=[6, 7], stride=2),
    "conv2d_transpose to a larger size": on(rand(1, 2, 3, 3), L.conv2d_transpose, 1, 6, 3, padding=1, stride=2),
    "conv2d_transpose uneven": on(rand(1, 2, 3, 3), L.conv2d_transpose, 1, filter_size=3, padding=[1, 0, 0, 2]),
    "conv2d_transpose same": on(rand(1, 2, 3, 4), L.conv2d_transpose, 1, filter_size=3, stride=2, padding="SAME"),
    "conv2d_transpose NHWC": on(rand(1, 2, 3, 2), L.conv2d_transpose, 3, filter_size=2, data_format="NHWC"),
    "conv2d_transpose depthwise": on(rand(1, 2, 2, 2), L.conv2d_transpose, 2, filter_size=2, groups=2, use_cudnn=False),
    "conv3d_transpose": on(rand(1, 2, 2, 2, 2), L.conv3d_transpose, 1, filter_size=2, stride=[2, 1, 1]),
    "conv3d_transpose NDHWC": on(rand(1, 2, 2, 2, 3), L.conv3d_transpose, 2, filter_size=2, data_format="NDHWC"),
    "max pool at ties": on(TIES, L.pool2d, 2, "max", 1, smooth=False),
    "global max pool at ties": on(TIES, L.pool2d, global_pooling=True, smooth=False),
    "adaptive max pool with index": Sample(
        lambda x: L.adaptive_pool2d(x, 2, require_index=True), IMAGE, declared=False
    ),
    "avg pool counting padding": on(IMAGE, L.pool2d, 3, "avg", 2, 1, exclusive=False),
    "avg pool counting padding, rounded up": on(IMAGE, L.pool2d, 3, "avg", 2, 1, exclusive=False, ceil_mode=True),
    "maxout": on(rand(2, 4, 2, 2), L.maxout, 2),
    "maxout at ties": on(TIES, L.maxout, 2, smooth=False),
    "maxout NHWC": on(rand(2, 2, 2, 6), L.maxout, 3, axis=-1),
    "simple_img_conv_pool": on(rand(2, 1, 6, 6), fluid.nets.simple_img_conv_pool, 2, 3, 2, 2, act="relu"),
    "img_conv_group": on(
        IMAGE, fluid.nets.img_conv_group, [2, 3], 2, conv_act="relu", conv_with_batchnorm=[False, False]
    ),
    "output_padding": sample_of_2_4(
        appending("conv2d_transpose", "Input Filter", ["Output"], strides=[2, 2], output_padding=[1, 0]),
        SMALL_IMAGE,
        fixed(rand(2, 1, 2, 2)),
    ),
    "tree_conv": tree_conv(FULL, 2, 3),
    "tree_conv deep": tree_conv(FULL, 1, max_depth=4, act=None, grad=True),
    "tree_conv padded": tree_conv(PADDED, 1, max_depth=3, act=None, bias_attr=False),
    "spp": Sample(fed_operator("spp", "X", pyramid_height=2, pooling_type="max"), rand(1, 2, 3, 5)),
    "spp by means": Sample(fed_operator("spp", "X", pyramid_height=3, pooling_type="avg"), rand(1, 1, 4, 7)),
    "unpool3d": Sample(unpooled_volume, rand(1, 1, 2, 3, 4), release="2.4"),
    "unpool": Sample(unpooled, rand(1, 2, 4, 4)),
}
for kind in ("max", "avg"):
    SAMPLES.update(
        {
            f"{kind} pool": on(IMAGE, L.pool2d, 2, kind, 2),
            f"{kind} pool padded": on(IMAGE, L.pool2d, 3, kind, [2, 1], 1),
            f"{kind} pool padded widely": on(IMAGE, L.pool2d, 3, kind, 2, 2),
            f"{kind} pool padded unevenly": on(IMAGE, L.pool2d, 2, kind, 2, [1, 0, 0, 1]),
            f"{kind} pool rounded up": on(IMAGE, L.pool2d, [2, 3], kind, 2, ceil_mode=True),
            f"{kind} pool same": on(IMAGE, L.pool2d, 3, kind, 2, "SAME"),
            f"{kind} pool larger than its input": on(IMAGE, L.pool2d, 5, kind, 2),
            f"{kind} pool global": on(IMAGE, L.pool2d, 2, kind, pool_padding=1, global_pooling=True),
            f"{kind} pool NHWC": on(LAST, L.pool2d, 2, kind, 2, data_format="NHWC"),
            f"{kind} pool3d": on(VOLUME, L.pool3d, 2, kind, [1, 2, 1], [0, 1, 0]),
            f"{kind} pool adaptive": on(IMAGE, L.adaptive_pool2d, [2, 3], kind),
            f"{kind} pool3d adaptive": on(VOLUME, L.adaptive_pool3d, 2, kind),
        }
    )
