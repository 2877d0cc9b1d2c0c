"""ShuffleNet V2 (Ma et al., 2018)."""

from oarlock.errors import ArgumentError
from oarlock.ir.variable import Variable
from oarlock.paddle import nn
from oarlock.paddle.tensor import flatten, split, stack
from oarlock.paddle.vision.models._parts import Activation, through
from oarlock.paddle.vision.models._pretrained import builder, on_hapi
from oarlock.paddle.vision.ops import ConvNormActivation

__all__ = [
    "ShuffleNetV2", "shufflenet_v2_swish", "shufflenet_v2_x0_5", "shufflenet_v2_x0_25", "shufflenet_v2_x0_33",
    "shufflenet_v2_x1_0", "shufflenet_v2_x1_5", "shufflenet_v2_x2_0",
]  # fmt: skip

model_urls = on_hapi(
    shufflenet_v2_x0_25="1e509b4c140eeb096bb16e214796d03b",
    shufflenet_v2_x0_33="3d7b3ab0eaa5c0927ff1026d31b729bd",
    shufflenet_v2_x0_5="5e5cee182a7793c4e4c73949b1a71bd4",
    shufflenet_v2_x1_0="122d42478b9e81eb49f8a9ede327b1a4",
    shufflenet_v2_x1_5="faced5827380d73531d0ee027c67826d",
    shufflenet_v2_x2_0="cd3dddcd8305e7bcd8ad14d1c69a5784",
    shufflenet_v2_swish="adde0aa3b023e5b0c94a68be1c394b84",
)
# By scale: the channels of the three stages, and of the last convolution.
_WIDTHS = {
    0.25: (24, 48, 96, 512),
    0.33: (32, 64, 128, 512),
    0.5: (48, 96, 192, 1024),
    1.0: (116, 232, 464, 1024),
    1.5: (176, 352, 704, 1024),
    2.0: (224, 488, 976, 2048),
}
_ACTIVATIONS: dict[str | None, Activation] = {"relu": nn.ReLU, "swish": nn.Swish, None: None}


def _pointwise(inputs: int, outputs: int, activation: Activation) -> nn.Layer:
    return ConvNormActivation(inputs, outputs, 1, activation_layer=activation)


def _depthwise(channels: int, stride: int) -> nn.Layer:
    return ConvNormActivation(channels, channels, 3, stride, groups=channels, activation_layer=None)


def _interleaved(left: Variable, right: Variable) -> Variable:
    """The channel shuffle of the two halves' concatenation."""
    return flatten(stack([left, right], 2), 1, 2)


class InvertedResidual(nn.Layer):
    """Transforms half of the channels."""

    def __init__(self, half: int, activation: Activation) -> None:
        super().__init__()
        self._conv_pw, self._conv_dw = _pointwise(half, half, activation), _depthwise(half, 1)
        self._conv_linear = _pointwise(half, half, activation)

    def forward(self, x: Variable) -> Variable:
        kept, changed = split(x, 2, 1)
        return _interleaved(kept, through(changed, *self.children()))


class InvertedResidualDS(nn.Layer):
    """Halves the image's sides. Each of two branches gives half of the channels."""

    def __init__(self, inputs: int, half: int, activation: Activation) -> None:
        super().__init__()
        self._conv_dw_1, self._conv_linear_1 = _depthwise(inputs, 2), _pointwise(inputs, half, activation)
        self._conv_pw_2, self._conv_dw_2 = _pointwise(inputs, half, activation), _depthwise(half, 2)
        self._conv_linear_2 = _pointwise(half, half, activation)

    def forward(self, x: Variable) -> Variable:
        short = self._conv_linear_1(self._conv_dw_1(x))
        return _interleaved(short, through(x, self._conv_pw_2, self._conv_dw_2, self._conv_linear_2))


class ShuffleNetV2(nn.Layer):
    def __init__(
        self, scale: float = 1.0, act: str | None = "relu", num_classes: int = 1000, with_pool: bool = True
    ) -> None:
        super().__init__()
        for name, value, known in ("scale", scale, list(_WIDTHS)), ("act", act, list(_ACTIVATIONS)):
            if value not in known:
                raise ArgumentError(f"{name} must be one of {known}, but got {value!r}")
        self.scale, self.num_classes, self.with_pool = scale, num_classes, with_pool
        activation, (*widths, last) = _ACTIVATIONS[act], _WIDTHS[scale]
        self._conv1 = ConvNormActivation(3, 24, stride=2, activation_layer=activation)
        self._max_pool = nn.MaxPool2D(3, 2, 1)
        self._block_list: list[nn.Layer] = []
        for stage, inputs, width, repeats in zip((2, 3, 4), [24, *widths], widths, (3, 7, 3)):
            first = InvertedResidualDS(inputs, width // 2, activation)
            blocks = first, *(InvertedResidual(width // 2, activation) for _ in range(repeats))
            self._block_list += [self.add_sublayer(f"{stage}_{number}", each) for number, each in enumerate(blocks, 1)]
        self._last_conv = _pointwise(widths[-1], last, activation)
        if with_pool:
            self._pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self._fc = nn.Linear(last, num_classes)

    def forward(self, inputs: Variable) -> Variable:
        x = through(inputs, self._conv1, self._max_pool, *self._block_list, self._last_conv)
        x = self._pool2d_avg(x) if self.with_pool else x
        return self._fc(flatten(x, 1)) if self.num_classes > 0 else x


(
    shufflenet_v2_x0_25, shufflenet_v2_x0_33, shufflenet_v2_x0_5,
    shufflenet_v2_x1_0, shufflenet_v2_x1_5, shufflenet_v2_x2_0,
) = (builder(name, ShuffleNetV2, model_urls, scale=scale) for name, scale in zip(model_urls, _WIDTHS))  # fmt: skip
shufflenet_v2_swish = builder("shufflenet_v2_swish", ShuffleNetV2, model_urls, scale=1.0, act="swish")
