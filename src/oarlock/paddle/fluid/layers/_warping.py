"""Layers that sample an image between its pixels."""

from typing import Any

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import apply, channel_count, per_axis, positive_per_axis
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir.dispatch import current_builder
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid.layers._convolution import conv_filters

__all__ = ["affine_grid", "deformable_conv", "grid_sampler", "roi_perspective_transform"]


def affine_grid(theta: Variable, out_shape: Any, name: str | None = None) -> Variable:
    """The points, from -1 to 1, to which each 2x3 matrix takes the pixels of an output of shape [N, C, H, W]."""
    return apply("affine_grid", {"Theta": theta}, {"output_shape": out_shape})


def grid_sampler(x: Variable, grid: Variable, name: str | None = None) -> Variable:
    """Interpolates at the grid's (x, y) points. -1 and 1 are the outermost pixels' centres, and beyond them is 0."""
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
    """Straightens quadrilaterals, given clockwise from the top left. Returns the images, masks and projections."""
    attrs = {"transformed_height": transformed_height, "transformed_width": transformed_width}
    inputs = {"X": input, "ROIs": rois}
    return apply("roi_perspective_transform", inputs, {**attrs, "spatial_scale": spatial_scale}, name)[:3]


def deformable_conv(
    input: Variable,
    offset: Variable,
    mask: Variable | None,
    num_filters: int,
    filter_size: Any,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int | None = None,
    deformable_groups: int | None = None,
    im2col_step: int | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    modulated: bool = True,
    name: str | None = None,
) -> Variable:
    """A convolution whose samples are moved by `offset` and, if `modulated`, weighted by `mask`."""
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
