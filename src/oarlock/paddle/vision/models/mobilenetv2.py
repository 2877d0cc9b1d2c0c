"""MobileNetV2 (Sandler et al., 2018)."""

import functools

from oarlock.ir.variable import Variable
from oarlock.paddle import nn
from oarlock.paddle.tensor import flatten
from oarlock.paddle.vision.models._parts import Norm, multiple_of_8
from oarlock.paddle.vision.models._pretrained import HAPI, built
from oarlock.paddle.vision.ops import ConvNormActivation

__all__ = ["MobileNetV2", "mobilenet_v2"]

model_urls = {"mobilenetv2_1.0": (HAPI.format("mobilenet_v2_x1.0"), "0340af0a901346c8d46f4529882fb63d")}
# Each stage's channels, and the strides of its blocks.
_STAGES = {16: [1], 24: [2, 1], 32: [2, 1, 1], 64: [2, 1, 1, 1], 96: [1, 1, 1], 160: [2, 1, 1], 320: [1]}
_conv = functools.partial(ConvNormActivation, activation_layer=nn.ReLU6)


class InvertedResidual(nn.Layer):
    """Widens by `expand_ratio`, filters each channel, and narrows to `oup`."""

    def __init__(self, inp: int, oup: int, stride: int, expand_ratio: float, norm_layer: Norm = nn.BatchNorm2D) -> None:
        super().__init__()
        self.stride, self.use_res_connect, wide = stride, (stride, inp) == (1, oup), round(inp * expand_ratio)
        self.conv = nn.Sequential(
            *([] if expand_ratio == 1 else [_conv(inp, wide, 1, norm_layer=norm_layer)]),
            _conv(wide, wide, 3, stride, groups=wide, norm_layer=norm_layer),
            *ConvNormActivation(wide, oup, 1, norm_layer=norm_layer, activation_layer=None).children(),
        )

    def forward(self, x: Variable) -> Variable:
        return x + self.conv(x) if self.use_res_connect else self.conv(x)


class MobileNetV2(nn.Layer):
    """`scale` multiplies the numbers of channels."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.num_classes, self.with_pool = num_classes, with_pool
        width, self.last_channel = multiple_of_8(32 * scale), multiple_of_8(1280 * max(scale, 1))
        steps: list[nn.Layer] = [_conv(3, width, stride=2)]
        for channels, strides in _STAGES.items():
            for stride in strides:
                inputs, width = width, multiple_of_8(channels * scale)
                steps.append(InvertedResidual(inputs, width, stride, 6 if len(steps) > 1 else 1))
        self.features = nn.Sequential(*steps, _conv(width, self.last_channel, 1))
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.classifier = nn.Sequential(nn.Dropout(0.2), nn.Linear(self.last_channel, num_classes))

    def forward(self, x: Variable) -> Variable:
        x = self.pool2d_avg(self.features(x)) if self.with_pool else self.features(x)
        return self.classifier(flatten(x, 1)) if self.num_classes > 0 else x


def mobilenet_v2(pretrained: bool = False, scale: float = 1.0, **kwargs: object) -> MobileNetV2:
    """Builds a `MobileNetV2`. There are pretrained weights for a scale of 1."""
    return built(MobileNetV2, model_urls, f"mobilenetv2_{float(scale)}", pretrained, scale=scale, **kwargs)
