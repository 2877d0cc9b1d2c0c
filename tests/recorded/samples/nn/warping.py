import numpy as np

from recorded.harness import Feed, Sample, constant, floats, fluid, rand
from recorded.samples._operators import (
    L,
    P,
    constant_weights,
    fed_operator,
    first_order,
    sample_of_2_4,
    sizes,
)

try:
    from oarlock.paddle import nn
except ImportError:
    import paddle

    nn = getattr(paddle, "nn", None)

static = getattr(P, "static", None)
IMAGES = rand(2, 2, 4, 5)
DEEP = rand(2, 4, 3, 4)
# Inside, across the edges, smaller than a pixel and wholly outside. bfloat16 holds these exactly.
BOXES = floats([0.75, 1, 7, 5.25], [-3.5, 2.5, 12.5, 9.25], [4.25, 2.25, 4.5, 2.75], [14, 11, 18, 15])
REGIONS = Feed(BOXES, constant=True, lengths=[[1, 3]])
QUADS = floats([0.5, 1, 7, 0, 8, 6, 1, 5], [2, 2, 4, 2, 4, 6, 2, 6], [-3, -1, 11, 1, 9, 9, 1, 7])
IS_REAL = not fluid.__name__.startswith("oarlock")
BINS = {"pooled_height": 2, "pooled_width": 3, "spatial_scale": 0.5}
BY_POSITION = dict(
    BINS, no_trans=True, output_dim=2, group_size=[2, 3], part_size=[2, 2], sample_per_part=3, trans_std=0.1
)


def deformed(x, offset, mask):
    return [
        static.nn.deform_conv2d(x, offset, each, 2, 2, 2, 1, weight_attr=constant_weights()) for each in (mask, None)
    ]


def steps(*shape, salt=0):
    """Offsets that are never whole, and that bfloat16 holds exactly."""
    return (np.floor(rand(*shape, salt=salt) * 12) / 8 + 1 / 16).astype("float32")


def warp(name, op_type, slots, **attrs):
    """2.4's own functions ask for cuDNN even on a CPU, so there the operator is appended bare."""

    def build(*inputs):
        if IS_REAL:
            return L.scale(fed_operator(op_type, slots, "Output", **attrs)(*inputs)[0])
        options = {key.replace("output_", "out_"): value for key, value in attrs.items()}
        return L.scale(getattr(nn.functional, name)(*inputs, **options))

    return build


def grid_sample(*shape, **attrs):
    feeds = rand(1, 1, *shape), steps(1, *[2] * len(shape), len(shape))
    return first_order(warp("grid_sample", "grid_sampler", "X Grid", **attrs), *feeds, release="2.4")


def nearest(**attrs):
    """Some of the points are halfway between two pixels."""
    grid = constant(floats([[[0, 0], [-1.5, 0.5], [2.25, -0.5], [1, -1], [-1.25, 3]]]))
    return first_order(
        fed_operator("grid_sampler", "X Grid", "Output", mode="nearest", **attrs), rand(1, 1, 2, 4), grid, release="2.4"
    )


def deformed_by_layer(x, offset, mask=None, **options):
    return L.deformable_conv(x, offset, mask, 2, 2, im2col_step=1, modulated=mask is not None, **options)


SAMPLES = {
    "deform_conv2d": sample_of_2_4(deformed, rand(2, 2, 3, 3), rand(2, 8, 2, 2), rand(2, 4, 2, 2), steps=2),
    "deformable_roi_pooling": first_order(
        lambda *given: L.deformable_roi_pooling(*given, sample_per_part=2, trans_std=0.3, part_size=[2, 2], **BINS),
        IMAGES,
        REGIONS,
        steps(4, 4, 2, 2),
    ),
    "deformable_roi_pooling by position": first_order(
        fed_operator("deformable_psroi_pooling", "Input ROIs Trans", "Output TopCount", **BY_POSITION),
        rand(2, 12, 3, 4),
        REGIONS,
        constant(steps(4, 2, 2, 2)),
    ),
    "deformable_conv": first_order(
        lambda *given: deformed_by_layer(
            *given, stride=[2, 1], padding=[1, 0], dilation=[1, 2], groups=2, deformable_groups=2
        ),
        DEEP,
        steps(2, 16, 2, 2),
        rand(2, 8, 2, 2),
    ),
    "deformable_conv v1": first_order(deformed_by_layer, rand(1, 2, 3, 3), steps(1, 8, 2, 2)),
    "deformable_conv at rest": first_order(
        lambda x, offset: deformed_by_layer(x, offset, padding=1),
        rand(1, 2, 2, 2),
        np.zeros((1, 8, 3, 3), "float32"),
        smooth=False,
    ),
    "roi_perspective_transform": first_order(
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
    "grid_sampler": first_order(L.grid_sampler, rand(1, 2, 3, 4), steps(1, 3, 4, 2)),
    "grid_sampler with a border": grid_sample(3, 4, padding_mode="border", align_corners=False),
    "grid_sampler of a reflected volume": grid_sample(2, 3, 4, padding_mode="reflection"),
    "grid_sampler nearest": nearest(),
    "grid_sampler nearest by edges": nearest(align_corners=False),
    "grid_sampler nearest reflected": nearest(align_corners=False, padding_mode="reflection"),
}
