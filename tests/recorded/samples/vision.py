"""Regions, warps, crops and rearrangements. As in Paddle, the operators that sample pixels have one derivative."""

import numpy as np

from recorded.harness import Feed, Sample, constant, fixed, floats, fluid, ids, ints, ragged, rand

try:
    from oarlock.paddle import nn
except ImportError:
    import paddle

    nn = getattr(paddle, "nn", None)

L = fluid.layers
IMAGES, DEEP, ROWS = rand(2, 2, 4, 5), rand(2, 4, 3, 4), rand(3, 4)
# Inside, across the edges, smaller than a pixel and wholly outside. bfloat16 holds these exactly.
BOXES = floats([0.75, 1, 7, 5.25], [-3.5, 2.5, 12.5, 9.25], [4.25, 2.25, 4.5, 2.75], [14, 11, 18, 15])
REGIONS = Feed(BOXES, constant=True, lengths=[[1, 3]])
OFF_PIXELS = BOXES + floats(0.125, 0.25, 0.375, 0.5)  # no edge of a bin is on a pixel, where the slope has a kink
QUADS = floats([0.5, 1, 7, 0, 8, 6, 1, 5], [2, 2, 4, 2, 4, 6, 2, 6], [-3, -1, 11, 1, 9, 9, 1, 7])
IS_REAL = not fluid.__name__.startswith("oarlock")


def steps(*shape, salt=0):
    """Offsets that are never whole, and that bfloat16 holds exactly."""
    return (np.floor(rand(*shape, salt=salt) * 12) / 8 + 1 / 16).astype("float32")


def sizes(*values, dtype="int32"):
    return fixed(ints(*values, dtype=dtype))


def bare(op_type, slots, outputs="Out", shown=1, **attrs):
    def build(*inputs):
        helper = fluid.layer_helper.LayerHelper(op_type)
        results = {slot: helper.create_variable_for_type_inference(inputs[0].dtype) for slot in outputs.split()}
        helper.append_op(type=op_type, inputs=dict(zip(slots.split(), inputs)), outputs=results, attrs=attrs)
        return list(results.values())[:shown]

    return build


def once(build, *feeds, **options):
    return Sample(build, *feeds, orders=1, **options)


def warp(name, op_type, slots, **attrs):
    """2.4's own functions ask for cuDNN even on a CPU, so there the operator is appended bare."""

    def build(*inputs):
        if IS_REAL:
            return L.scale(bare(op_type, slots, "Output", **attrs)(*inputs)[0])
        options = {key.replace("output_", "out_"): value for key, value in attrs.items()}
        return L.scale(getattr(nn.functional, name)(*inputs, **options))

    return build


def grid_sample(*shape, **attrs):
    feeds = rand(1, 1, *shape), steps(1, *[2] * len(shape), len(shape))
    return once(warp("grid_sample", "grid_sampler", "X Grid", **attrs), *feeds, release="2.4")


def nearest(**attrs):
    """Some of the points are halfway between two pixels."""
    grid = constant(floats([[[0, 0], [-1.5, 0.5], [2.25, -0.5], [1, -1], [-1.25, 3]]]))
    return once(
        bare("grid_sampler", "X Grid", "Output", mode="nearest", **attrs), rand(1, 1, 2, 4), grid, release="2.4"
    )


def deformed(x, offset, mask=None, **options):
    return L.deformable_conv(x, offset, mask, 2, 2, im2col_step=1, modulated=mask is not None, **options)


def synchronized(x):
    """Paddle has this operator only for GPUs. In one process it is batch_norm."""
    helper = fluid.layer_helper.LayerHelper("normalized")
    slots = {"Scale": 1.5, "Bias": 0.5, "Mean": 0, "Variance": 1}
    inputs = {slot: L.fill_constant([2], x.dtype, value) for slot, value in slots.items()}
    outputs = {slot: helper.create_variable_for_type_inference(x.dtype) for slot in ("Y", "SavedMean", "SavedVariance")}
    outputs.update(MeanOut=inputs["Mean"], VarianceOut=inputs["Variance"])
    helper.append_op(type="batch_norm" if IS_REAL else "sync_batch_norm", inputs=dict(inputs, X=x), outputs=outputs)
    return outputs["Y"]


def unpooled(x):
    window = {"ksize": [2, 2], "strides": [2, 2], "paddings": [1, 0]}
    out, mask = bare("max_pool2d_with_index", "X", "Out Mask", 2, **window)(x)
    mask.stop_gradient = True
    return bare("unpool", "X Indices", unpooling_type="max", **window)(out, mask)


def slots():
    x = rand(3, 4)
    x[0, 0] = x[:, 2] = 0
    return x


SUMMARIES = {"batch_size": 4, "batch_sum": 1, "batch_square": 9, "scale_w": 2, "bias": 0.5}
BINS = {"pooled_height": 2, "pooled_width": 3, "spatial_scale": 0.5}
BY_POSITION = dict(
    BINS, no_trans=True, output_dim=2, group_size=[2, 3], part_size=[2, 2], sample_per_part=3, trans_std=0.1
)

SAMPLES = {
    "affine_channel": Sample(
        lambda *given: L.affine_channel(*given, act="tanh"), IMAGES, fixed(rand(2)), fixed(rand(2, salt=1))
    ),
    "affine_channel NHWC": Sample(
        lambda *given: L.affine_channel(*given, "NHWC"), ragged(ROWS, [1, 2]), fixed(rand(4)), fixed(rand(4, salt=1))
    ),
    "crop": Sample(lambda x: L.crop(x, [-1, 2], [0, 1]), ragged(ROWS, [1, 2])),
    "crop like a tensor": Sample(L.crop, ROWS, constant(rand(2, 2)), sizes(1, 2)),
    "crop_tensor": Sample(lambda x: L.crop_tensor(x, [2, -1], [1, 1]), ROWS),
    "crop_tensor by tensors": Sample(bare("crop_tensor", "X Shape Offsets"), ROWS, sizes(2, -1), sizes(0, 2)),
    "crop_tensor by some tensors": Sample(lambda x, n: L.scale(L.crop_tensor(x, [n, 3], [n, 0])), ROWS, sizes(1)),
    "crop_tensor of integers": Sample(lambda x: L.crop_tensor(x, [1, 2]), ids(2, 3, below=9)),
    "random_crop": Sample(lambda x: L.random_crop(x, [2, 3], 5), IMAGES, grad=False),
    "random_crop again": Sample(lambda x: L.random_crop(x, [2], -77), ROWS, steps=3),
    "roi_pool": once(lambda x, rois: L.roi_pool(x, rois, 2, 3, 0.5), IMAGES, REGIONS),
    "roi_pool by offsets": once(
        lambda x, rois, ends: L.roi_pool(x, rois, rois_lod=ends), IMAGES, REGIONS, sizes(0, 3, 4, dtype="int64")
    ),
    "roi_pool with places": once(
        bare("roi_pool", "X ROIs", "Out Argmax", 2, **BINS), IMAGES, REGIONS, declared=False, grad=False
    ),
    "roi_align": once(lambda x, rois: L.roi_align(x, rois, 2, 3, 0.5), IMAGES, REGIONS),
    "roi_align by offsets": once(
        lambda x, rois, ends: L.roi_align(x, rois, 2, 1, 0.5, 3, rois_lod=ends),
        IMAGES,
        REGIONS,
        sizes(0, 0, 4, dtype="int64"),
    ),
    # 2.4's gradient takes a small region to be a whole pixel.
    "roi_align aligned": once(
        bare("roi_align", "X ROIs RoisNum", aligned=True, **BINS),
        IMAGES,
        constant(BOXES),
        sizes(3, 1),
        release="2.4",
        grad=False,
        smooth=True,
    ),
    "psroi_pool": once(lambda x, rois: L.psroi_pool(x, rois, 2, 0.5, 2, 3), rand(2, 12, 3, 4), REGIONS),
    "prroi_pool": Sample(
        lambda x, rois: L.prroi_pool(x, rois, 0.5, 2, 3), IMAGES, ragged(OFF_PIXELS, [1, 3]), tolerance=1e-4
    ),
    "prroi_pool by counts": Sample(
        lambda x, rois, counts: L.prroi_pool(x, rois, 0.5, 2, 2, counts),
        IMAGES,
        OFF_PIXELS,
        ints(3, 1),
        tolerance=1e-4,
    ),
    "deformable_roi_pooling": once(
        lambda *given: L.deformable_roi_pooling(*given, sample_per_part=2, trans_std=0.3, part_size=[2, 2], **BINS),
        IMAGES,
        REGIONS,
        steps(4, 4, 2, 2),
    ),
    "deformable_roi_pooling by position": once(
        bare("deformable_psroi_pooling", "Input ROIs Trans", "Output TopCount", **BY_POSITION),
        rand(2, 12, 3, 4),
        REGIONS,
        constant(steps(4, 2, 2, 2)),
    ),
    "deformable_conv": once(
        lambda *given: deformed(*given, stride=[2, 1], padding=[1, 0], dilation=[1, 2], groups=2, deformable_groups=2),
        DEEP,
        steps(2, 16, 2, 2),
        rand(2, 8, 2, 2),
    ),
    "deformable_conv v1": once(deformed, rand(1, 2, 3, 3), steps(1, 8, 2, 2)),
    "deformable_conv at rest": once(
        lambda x, offset: deformed(x, offset, padding=1),
        rand(1, 2, 2, 2),
        np.zeros((1, 8, 3, 3), "float32"),
        smooth=False,
    ),
    "roi_perspective_transform": once(
        lambda x, rois: L.roi_perspective_transform(x, rois, 3, 4, 0.5),
        IMAGES,
        Feed(QUADS, constant=True, lengths=[[2, 1]]),
    ),
    "affine_grid": Sample(lambda theta: L.affine_grid(theta, [2, 1, 2, 3]), rand(2, 2, 3)),
    "affine_grid to a tensor's shape": Sample(L.affine_grid, rand(1, 2, 3), sizes(1, 1, 3, 2)),
    "affine_grid by edges": Sample(
        warp("affine_grid", "affine_grid", "Theta", output_shape=[1, 1, 2, 2, 3], align_corners=False),
        rand(1, 3, 4),
        release="2.4",
    ),
    "grid_sampler": once(L.grid_sampler, rand(1, 2, 3, 4), steps(1, 3, 4, 2)),
    "grid_sampler with a border": grid_sample(3, 4, padding_mode="border", align_corners=False),
    "grid_sampler of a reflected volume": grid_sample(2, 3, 4, padding_mode="reflection"),
    "grid_sampler nearest": nearest(),
    "grid_sampler nearest by edges": nearest(align_corners=False),
    "grid_sampler nearest reflected": nearest(align_corners=False, padding_mode="reflection"),
    "pixel_shuffle": Sample(lambda x: L.pixel_shuffle(x, 2), rand(1, 8, 2, 1)),
    "pixel_shuffle NHWC": Sample(lambda x: nn.PixelShuffle(2, "NHWC")(x), rand(1, 2, 1, 8), release="2.4"),
    "shuffle_channel": Sample(lambda x: L.shuffle_channel(x, 2), rand(1, 4, 1, 2)),
    # Paddle's gradient repeats the shuffle, which undoes it only if there are as many groups as each has channels.
    "shuffle_channel unevenly": Sample(lambda x: L.shuffle_channel(x, 2), rand(1, 6, 1, 2), grad=False, smooth=True),
    "space_to_depth": Sample(lambda x: L.space_to_depth(x, 2), rand(1, 8, 2, 4)),
    "temporal_shift": Sample(lambda x: L.temporal_shift(x, 3, 0.3), rand(6, 5, 1, 1)),
    "temporal_shift NHWC": Sample(
        lambda x: nn.functional.temporal_shift(x, 2, data_format="NHWC"), rand(2, 1, 2, 4), release="2.4"
    ),
    "unfold": Sample(lambda x: L.unfold(x, [2, 3], [2, 1], [1, 0, 0, 2], [1, 2]), rand(1, 2, 3, 4)),
    "Unfold": Sample(lambda x: nn.Unfold(2, 1, [1, 0], 2)(x), rand(1, 1, 2, 4), release="2.4"),
    "fsp_matrix": Sample(L.fsp_matrix, rand(2, 2, 2, 3), rand(2, 3, 2, 3)),
    "similarity_focus": Sample(
        lambda x: [L.similarity_focus(x, axis, [0, 1]) for axis in (1, 2, 3)], IMAGES, grad=False
    ),
    "mean_iou": Sample(lambda x, label: L.mean_iou(x, label, 5), ids(2, 6, below=4), ids(2, 6, below=3)),
    "mean_iou with totals": Sample(
        lambda x, label, wrong, right: bare(
            "mean_iou",
            "Predictions Labels InWrongs InCorrects InMeanIou",
            "OutMeanIou OutWrong OutCorrect",
            3,
            num_classes=3,
        )(x, label, [wrong, wrong], right, L.fill_constant([1], "float32", 2)),
        sizes(0, 1, 1),
        sizes(0, 0, 1),
        sizes(1, 0, 2),
        sizes(0, 3, 1),
        declared=False,
        grad=False,
    ),
    "data_norm": Sample(lambda x: L.data_norm(x, "tanh", 5e-4, SUMMARIES), ROWS, smooth=False),
    "data_norm in slots": Sample(lambda x: L.data_norm(x, None, 5e-4, SUMMARIES, slot_dim=2), slots(), smooth=False),
    "data_norm scaled": Sample(
        lambda x: L.data_norm(x, param_attr=SUMMARIES, name="n", slot_dim=2, enable_scale_and_shift=True),
        slots(),
        smooth=False,
    ),
    "inplace_abn": Sample(lambda x: L.inplace_abn(x * 2, "leaky_relu", momentum=0.5, act_alpha=0.2), rand(2, 2, 1, 3)),
    "inplace_abn with elu": Sample(
        lambda x: L.inplace_abn(x * 2, "elu", data_layout="NHWC", use_global_stats=True, act_alpha=0.5),
        rand(2, 1, 2, 3),
    ),
    "sync_batch_norm": Sample(synchronized, rand(3, 2, 1, 2)),
    "spp": Sample(bare("spp", "X", pyramid_height=2, pooling_type="max"), rand(1, 2, 3, 5)),
    "spp by means": Sample(bare("spp", "X", pyramid_height=3, pooling_type="avg"), rand(1, 1, 4, 7)),
    "unpool": Sample(unpooled, rand(1, 2, 4, 4)),
    "conv_shift": Sample(bare("conv_shift", "X Y"), ROWS, rand(3, 3)),
}
