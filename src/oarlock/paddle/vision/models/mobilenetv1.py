"""MobileNet (Howard et al., 2017)."""

from oarlock.ir.variable import Variable
from oarlock.paddle import nn
from oarlock.paddle.tensor import flatten
from oarlock.paddle.vision.models._parts import Chain, through
from oarlock.paddle.vision.models._pretrained import HAPI, built
from oarlock.paddle.vision.ops import ConvNormActivation

__all__ = ["MobileNetV1", "mobilenet_v1"]

model_urls = {"mobilenetv1_1.0": (HAPI.format("mobilenetv1_1.0"), "3033ab1975b1670bef51545feb65fc45")}
# Each separable convolution's name, channels and stride.
_STEPS = [
    *[("2_1", 64, 1), ("2_2", 128, 2), ("3_1", 128, 1), ("3_2", 256, 2), ("4_1", 256, 1), ("4_2", 512, 2)],
    *[(f"5_{number}", 512, 1) for number in range(1, 6)],
    *[("5_6", 1024, 2), ("6", 1024, 1)],
]


class MobileNetV1(nn.Layer):
    """`scale` multiplies the numbers of channels."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.scale, self.num_classes, self.with_pool, width = scale, num_classes, with_pool, int(32 * scale)
        self.conv1 = ConvNormActivation(3, width, stride=2)
        self.dwsl: list[nn.Layer] = []
        for name, channels, stride in _STEPS:
            inputs, width = width, int(channels * scale)
            depthwise = ConvNormActivation(inputs, inputs, stride=stride, groups=inputs)
            step = Chain(_depthwise_conv=depthwise, _pointwise_conv=ConvNormActivation(inputs, width, 1))
            self.dwsl.append(self.add_sublayer(f"conv{name}", step))
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.fc = nn.Linear(width, num_classes)

    def forward(self, x: Variable) -> Variable:
        x = through(x, self.conv1, *self.dwsl, *([self.pool2d_avg] if self.with_pool else []))
        return self.fc(flatten(x, 1)) if self.num_classes > 0 else x


def mobilenet_v1(pretrained: bool = False, scale: float = 1.0, **kwargs: object) -> MobileNetV1:
    """Builds a `MobileNetV1`. There are pretrained weights for a scale of 1."""
    return built(MobileNetV1, model_urls, f"mobilenetv1_{float(scale)}", pretrained, scale=scale, **kwargs)
