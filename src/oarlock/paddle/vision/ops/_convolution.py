"""Deformable convolution, and the convolution with normalization that the models are made of."""

import math
from collections.abc import Callable

from oarlock.errors import ArgumentError
from oarlock.frontend import layers
from oarlock.frontend.layers.common import apply, per_axis, positive_per_axis
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.ir.aliases import IntOrInts
from oarlock.ir.variable import Variable
from oarlock.paddle import nn

__all__ = ["ConvNormActivation", "DeformConv2D", "deform_conv2d"]


def deform_conv2d(
    x: Variable,
    offset: Variable,
    weight: Variable,
    bias: Variable | None = None,
    stride: IntOrInts = 1,
    padding: IntOrInts = 0,
    dilation: IntOrInts = 1,
    deformable_groups: int = 1,
    groups: int = 1,
    mask: Variable | None = None,
    name: str | None = None,
) -> Variable:
    """A convolution whose sampling points are moved by `offset`, and weighted by `mask` if there is one."""
    attrs: dict[str, object] = {"groups": groups, "deformable_groups": deformable_groups, "im2col_step": 1}
    for key, value in ("stride", stride), ("padding", padding), ("dilation", dilation):
        attrs[f"{key}s"] = (per_axis if key == "padding" else positive_per_axis)(key, value, 2)
    inputs = {"Input": x, "Offset": offset, "Mask": mask, "Filter": weight}
    out = apply("deformable_conv_v1" if mask is None else "deformable_conv", inputs, attrs, name)
    return out if bias is None else layers.elementwise_add(out, bias, axis=1)


class DeformConv2D(nn.Layer):
    """`deform_conv2d` with its filters and bias."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntOrInts,
        stride: IntOrInts = 1,
        padding: IntOrInts = 0,
        dilation: IntOrInts = 1,
        deformable_groups: int = 1,
        groups: int = 1,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
    ) -> None:
        super().__init__()
        if weight_attr is False:
            raise ArgumentError("DeformConv2D needs filters, so weight_attr cannot be False")
        if groups < 1 or in_channels % groups:
            raise ArgumentError(f"{in_channels} channels cannot be split into {groups} groups")
        self._in_channels, self._out_channels = in_channels, out_channels
        self._groups, self._deformable_groups = groups, deformable_groups
        self._kernel_size, self._padding = per_axis("kernel_size", kernel_size, 2), per_axis("padding", padding, 2)
        self._stride, self._dilation = per_axis("stride", stride, 2), per_axis("dilation", dilation, 2)
        he_normal = nn.initializer.Normal(0.0, math.sqrt(2 / math.prod([in_channels, *self._kernel_size])))
        filters = [out_channels, in_channels // groups, *self._kernel_size]
        self.weight = self.create_parameter(filters, weight_attr, default_initializer=he_normal)
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True)

    def forward(self, x: Variable, offset: Variable, mask: Variable | None = None) -> Variable:
        window = self._stride, self._padding, self._dilation
        return deform_conv2d(x, offset, self.weight, self.bias, *window, self._deformable_groups, self._groups, mask)


class ConvNormActivation(nn.Sequential):
    """A convolution, then a normalization and an activation unless those are None.

    By default the padding keeps the image's size, and there is a bias only without normalization.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntOrInts = 3,
        stride: IntOrInts = 1,
        padding: IntOrInts | None = None,
        groups: int = 1,
        norm_layer: Callable[[int], nn.Layer] | None = nn.BatchNorm2D,
        activation_layer: Callable[[], nn.Layer] | None = nn.ReLU,
        dilation: int = 1,
        bias: bool | None = None,
    ) -> None:
        if padding is None:
            padding = [(size - 1) // 2 * dilation for size in per_axis("kernel_size", kernel_size, 2)]
        has_bias = norm_layer is None if bias is None else bias
        super().__init__(
            nn.Conv2D(in_channels, out_channels, kernel_size, stride, padding, dilation, groups, bias_attr=has_bias),
            *([norm_layer(out_channels)] if norm_layer else []),
            *([activation_layer()] if activation_layer else []),
        )
