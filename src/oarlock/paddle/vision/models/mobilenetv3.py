"""MobileNetV3 (Howard et al., 2019)."""

import functools
from typing import ClassVar, NamedTuple

from oarlock.ir.variable import Variable
from oarlock.paddle import nn
from oarlock.paddle.tensor import flatten
from oarlock.paddle.vision.models._parts import Activation, Chain, multiple_of_8, through
from oarlock.paddle.vision.models._pretrained import HAPI, built
from oarlock.paddle.vision.ops import ConvNormActivation

__all__ = ["MobileNetV3Large", "MobileNetV3Small", "mobilenet_v3_large", "mobilenet_v3_small"]

_CHECKSUMS = {
    "mobilenet_v3_small_x1.0": "34fe0e7c1f8b00b2b056ad6788d0590c",
    "mobilenet_v3_large_x1.0": "118db5792b4e183b925d8e8e334db3df",
}
model_urls = {name: (HAPI.format(name), md5) for name, md5 in _CHECKSUMS.items()}
_conv = functools.partial(ConvNormActivation, norm_layer=functools.partial(nn.BatchNorm2D, momentum=0.99, epsilon=1e-3))


class _Row(NamedTuple):
    """A row of the paper's tables."""

    kernel: int
    expanded: int
    outputs: int
    stride: int = 1
    excites: bool = False


class SqueezeExcitation(Chain):
    """Scales each channel by a gate that is computed from the means of all."""

    def __init__(self, channels: int) -> None:
        few = multiple_of_8(channels // 4)
        super().__init__(
            avgpool=nn.AdaptiveAvgPool2D(1),
            fc1=nn.Conv2D(channels, few, 1),
            activation=nn.ReLU(),
            fc2=nn.Conv2D(few, channels, 1),
            scale_activation=nn.Hardsigmoid(),
        )

    def forward(self, x: Variable) -> Variable:
        return super().forward(x) * x


class InvertedResidual(Chain):
    def __init__(self, inputs: int, row: _Row, activation: Activation) -> None:
        super().__init__()
        self.use_res_connect, wide = (row.stride, inputs) == (1, row.outputs), row.expanded
        if wide != inputs:
            self.expand_conv = _conv(inputs, wide, 1, activation_layer=activation)
        self.bottleneck_conv = _conv(wide, wide, row.kernel, row.stride, groups=wide, activation_layer=activation)
        if row.excites:
            self.mid_se = SqueezeExcitation(wide)
        self.linear_conv = _conv(wide, row.outputs, 1, activation_layer=None)

    def forward(self, x: Variable) -> Variable:
        return x + super().forward(x) if self.use_res_connect else super().forward(x)


class MobileNetV3(nn.Layer):
    """`scale` multiplies the numbers of channels."""

    _rows: ClassVar[list[_Row]]
    _relu_rows: ClassVar[int]  # those after them use hard swish
    _hidden: ClassVar[int]

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.scale, self.num_classes, self.with_pool = scale, num_classes, with_pool
        width, blocks = multiple_of_8(16 * scale), []
        self.conv = _conv(3, width, stride=2, activation_layer=nn.Hardswish)
        for at, row in enumerate(self._rows):
            row = row._replace(expanded=multiple_of_8(row.expanded * scale), outputs=multiple_of_8(row.outputs * scale))
            blocks.append(InvertedResidual(width, row, nn.ReLU if at < self._relu_rows else nn.Hardswish))
            width = row.outputs
        self.blocks = nn.Sequential(*blocks)
        self.lastconv_out_channels, self.last_channel = 6 * width, multiple_of_8(self._hidden * scale)
        self.lastconv = _conv(width, 6 * width, 1, activation_layer=nn.Hardswish)
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            hidden = nn.Linear(6 * width, self.last_channel), nn.Hardswish(), nn.Dropout(0.2)
            self.classifier = nn.Sequential(*hidden, nn.Linear(self.last_channel, num_classes))

    def forward(self, x: Variable) -> Variable:
        x = through(x, self.conv, self.blocks, self.lastconv, *([self.avgpool] if self.with_pool else []))
        return self.classifier(flatten(x, 1)) if self.num_classes > 0 else x


class MobileNetV3Small(MobileNetV3):
    _relu_rows, _hidden = 3, 1024
    _rows: ClassVar[list[_Row]] = [
        *[_Row(3, 16, 16, 2, True), _Row(3, 72, 24, 2), _Row(3, 88, 24)],
        *[_Row(5, 96, 40, 2, True), _Row(5, 240, 40, 1, True), _Row(5, 240, 40, 1, True)],
        *[_Row(5, 120, 48, 1, True), _Row(5, 144, 48, 1, True)],
        *[_Row(5, 288, 96, 2, True), _Row(5, 576, 96, 1, True), _Row(5, 576, 96, 1, True)],
    ]


class MobileNetV3Large(MobileNetV3):
    _relu_rows, _hidden = 6, 1280
    _rows: ClassVar[list[_Row]] = [
        *[_Row(3, 16, 16), _Row(3, 64, 24, 2), _Row(3, 72, 24)],
        *[_Row(5, 72, 40, 2, True), _Row(5, 120, 40, 1, True), _Row(5, 120, 40, 1, True)],
        *[_Row(3, 240, 80, 2), _Row(3, 200, 80), _Row(3, 184, 80), _Row(3, 184, 80)],
        *[_Row(3, 480, 112, 1, True), _Row(3, 672, 112, 1, True)],
        *[_Row(5, 672, 160, 2, True), _Row(5, 960, 160, 1, True), _Row(5, 960, 160, 1, True)],
    ]


def mobilenet_v3_small(pretrained: bool = False, scale: float = 1.0, **kwargs: object) -> MobileNetV3Small:
    """Builds a `MobileNetV3Small`. There are pretrained weights for a scale of 1."""
    return built(MobileNetV3Small, model_urls, f"mobilenet_v3_small_x{float(scale)}", pretrained, scale=scale, **kwargs)


def mobilenet_v3_large(pretrained: bool = False, scale: float = 1.0, **kwargs: object) -> MobileNetV3Large:
    """Builds a `MobileNetV3Large`. There are pretrained weights for a scale of 1."""
    return built(MobileNetV3Large, model_urls, f"mobilenet_v3_large_x{float(scale)}", pretrained, scale=scale, **kwargs)
