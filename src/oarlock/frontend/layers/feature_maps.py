"""Rearranging, comparing and resampling feature maps."""

from collections.abc import Sequence

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import apply, channel_count, per_axis, positive_per_axis
from oarlock.frontend.layers.convolution import conv_filters
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir.aliases import IntOrInts, PaddingLike, ShapeOrTensor
from oarlock.ir.dispatch import current_builder
from oarlock.ir.variable import Variable

__all__ = [
    "affine_grid", "deformable_conv", "fsp_matrix", "grid_sampler", "mean_iou", "pixel_shuffle",
    "roi_perspective_transform", "shuffle_channel", "similarity_focus", "space_to_depth", "temporal_shift", "unfold",
]  # fmt: skip


def pixel_shuffle(x: Variable, upscale_factor: int) -> Variable:
    """Moves channels into space: [N, C * r * r, H, W] becomes [N, C, H * r, W * r]."""
    return apply("pixel_shuffle", {"X": x}, {"upscale_factor": upscale_factor})


def shuffle_channel(x: Variable, group: int, name: str | None = None) -> Variable:
    """Interleaves groups of channels, as in ShuffleNet.

    Differs: The gradient undoes the shuffle. Paddle 1.8's repeats it, which is wrong unless there are `group` channels
    in each group.
    """
    return apply("shuffle_channel", {"X": x}, {"group": group}, name)


def space_to_depth(x: Variable, blocksize: int, name: str | None = None) -> Variable:
    """Moves blocks of pixels into channels, in YOLOv2's order: [N, C, H, W] becomes [N, C * b * b, H / b, W / b]."""
    return apply("space_to_depth", {"X": x}, {"blocksize": blocksize}, name)


def temporal_shift(x: Variable, seg_num: int, shift_ratio: float = 0.25, name: str | None = None) -> Variable:
    """Shifts channels in time, within clips of `seg_num` frames.

    A fraction `shift_ratio` of the channels moves one frame later, and as many move one frame earlier.
    """
    return apply("temporal_shift", {"X": x}, {"seg_num": seg_num, "shift_ratio": shift_ratio}, name)


def unfold(
    x: Variable,
    kernel_sizes: IntOrInts,
    strides: IntOrInts = 1,
    paddings: IntOrInts = 0,
    dilations: IntOrInts = 1,
    name: str | None = None,
) -> Variable:
    """Copies each sliding window into a column (im2col). Four paddings are the top, left, bottom and right."""
    return apply("unfold", {"X": x}, unfold_attrs(kernel_sizes, strides, paddings, dilations), name)


def unfold_attrs(
    kernel_sizes: IntOrInts, strides: IntOrInts, paddings: IntOrInts, dilations: IntOrInts
) -> dict[str, object]:
    if not (isinstance(paddings, (list, tuple)) and len(paddings) == 4):
        paddings = per_axis("paddings", paddings, 2) * 2
    given = {"kernel_sizes": kernel_sizes, "strides": strides, "dilations": dilations}
    attrs = {argument: positive_per_axis(argument, value, 2) for argument, value in given.items()}
    return {**attrs, "paddings": paddings}


def fsp_matrix(x: Variable, y: Variable) -> Variable:
    """Returns, for each channel of x and each of y, the mean of their product over the pixels."""
    return apply("fsp", {"X": x, "Y": y}, layer="fsp_matrix")


def similarity_focus(input: Variable, axis: int, indexes: Sequence[int], name: str | None = None) -> Variable:
    """Marks the largest values of the matrices at `indexes` along `axis`, at most one in each row and column."""
    return apply("similarity_focus", {"X": input}, {"axis": axis, "indexes": indexes}, name)


def mean_iou(input: Variable, label: Variable, num_classes: int) -> tuple[Variable, Variable, Variable]:
    """Returns the mean intersection over union of the classes that occur, and each class's wrong and correct counts."""
    return apply("mean_iou", {"Predictions": input, "Labels": label}, {"num_classes": num_classes})


def affine_grid(theta: Variable, out_shape: ShapeOrTensor, name: str | None = None) -> Variable:
    """Makes the sampling grid of a batch of 2x3 affine matrices, for an output of shape [N, C, H, W].

    Coordinates run from -1 to 1.
    """
    return apply("affine_grid", {"Theta": theta}, {"output_shape": out_shape})


def grid_sampler(x: Variable, grid: Variable, name: str | None = None) -> Variable:
    """Samples images bilinearly at the grid's (x, y) points.

    -1 and 1 are the centres of the outermost pixels. Points outside the image read 0.
    """
    out = apply("grid_sampler", {"X": x, "Grid": grid}, name=name)
    if not current_builder().is_eager and max(out.shape[2:]) < 0:
        out.desc.set_shape(x.shape)  # in 1.x the grid is as large as the image, and later layers count on that
    return out


def roi_perspective_transform(
    input: Variable,
    rois: Variable,
    transformed_height: int,
    transformed_width: int,
    spatial_scale: float = 1.0,
    name: str | None = None,
) -> tuple[Variable, Variable, Variable]:
    """Warps quadrilaterals, given clockwise from the top left, to rectangles.

    Returns the images, their masks and the transformation matrices.
    """
    attrs = {"transformed_height": transformed_height, "transformed_width": transformed_width}
    inputs = {"X": input, "ROIs": rois}
    return apply("roi_perspective_transform", inputs, {**attrs, "spatial_scale": spatial_scale}, name)[:3]


def deformable_conv(
    input: Variable,
    offset: Variable,
    mask: Variable | None,
    num_filters: int,
    filter_size: IntOrInts,
    stride: IntOrInts = 1,
    padding: PaddingLike = 0,
    dilation: IntOrInts = 1,
    groups: int | None = None,
    deformable_groups: int | None = None,
    im2col_step: int | None = None,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    modulated: bool = True,
    name: str | None = None,
) -> Variable:
    """A convolution whose sampling points are moved by `offset` and, if `modulated`, weighted by `mask`."""
    if param_attr is False or (modulated and mask is None):
        raise ArgumentError("deformable_conv needs filters, and a mask unless modulated is False")
    helper = LayerHelper("deformable_conv", input=input, bias_attr=bias_attr, name=name)
    channels, window = channel_count(helper, "NCHW", 4), positive_per_axis("filter_size", filter_size, 2)
    filters = conv_filters(helper.create_parameter, param_attr, channels, num_filters, window, groups or 1, input.dtype)
    attrs = {
        "strides": positive_per_axis("stride", stride, 2),
        "paddings": per_axis("padding", padding, 2),
        "dilations": positive_per_axis("dilation", dilation, 2),
        "groups": groups,
        "deformable_groups": deformable_groups,
        "im2col_step": im2col_step,
    }
    inputs = {"Input": input, "Offset": offset, "Filter": filters, "Mask": mask if modulated else None}
    out = helper.call("deformable_conv" if modulated else "deformable_conv_v1", inputs, attrs)
    return helper.append_bias_op(out, 1, 2)
