"""SqueezeNet (Iandola et al., 2016)."""

from oarlock.frontend.layers.common import choice
from oarlock.ir.variable import Variable
from oarlock.paddle import nn
from oarlock.paddle.nn.functional import relu
from oarlock.paddle.tensor import concat, flatten
from oarlock.paddle.vision.models._parts import Chain, dropout
from oarlock.paddle.vision.models._pretrained import CLAS, builder

__all__ = ["SqueezeNet", "squeezenet1_0", "squeezenet1_1"]

model_urls = {
    "squeezenet1_0": (CLAS.format("SqueezeNet1_0"), "30b95af60a2178f03cf9b66cd77e1db1"),
    "squeezenet1_1": (CLAS.format("SqueezeNet1_1"), "a11250d3a1f91d7131fd095ebbf09eee"),
}
_SQUEEZED = (16, 16, 32, 32, 48, 48, 64, 64)  # each fire module gives eight times as many channels
_POOLS_BEFORE = {"1.0": (1, 4, 8), "1.1": (1, 3, 5)}


class Fire(nn.Layer):
    def __init__(self, inputs: int, squeezed: int) -> None:
        super().__init__()
        self._conv = Chain(_conv=nn.Conv2D(inputs, squeezed, 1))
        self._conv_path1 = Chain(_conv=nn.Conv2D(squeezed, 4 * squeezed, 1))
        self._conv_path2 = Chain(_conv=nn.Conv2D(squeezed, 4 * squeezed, 3, padding=1))

    def forward(self, x: Variable) -> Variable:
        squeezed = relu(self._conv(x))
        return concat([relu(path(squeezed)) for path in (self._conv_path1, self._conv_path2)], 1)


class SqueezeNet(nn.Layer):
    """`version` is "1.0", or "1.1", which pools sooner and so computes less."""

    def __init__(self, version: str, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.version = choice("version", version, *_POOLS_BEFORE)
        self.num_classes, self.with_pool = num_classes, with_pool
        width, size, padding = (96, 7, 0) if version == "1.0" else (64, 3, 1)
        self._conv, self._pool = nn.Conv2D(3, width, size, 2, padding), nn.MaxPool2D(3, 2)
        for number, squeezed in enumerate(_SQUEEZED, 1):
            self.add_sublayer(f"_conv{number}", Fire(width, squeezed))
            width = 8 * squeezed
        if num_classes > 0:
            self._drop, self._conv9 = dropout(0.5), nn.Conv2D(width, num_classes, 1)
        self._avg_pool = nn.AdaptiveAvgPool2D(1)

    def forward(self, inputs: Variable) -> Variable:
        x = relu(self._conv(inputs))
        for number in range(1, len(_SQUEEZED) + 1):
            x = getattr(self, f"_conv{number}")(self._pool(x) if number in _POOLS_BEFORE[self.version] else x)
        x = self._conv9(self._drop(x)) if self.num_classes > 0 else x
        return flatten(self._avg_pool(relu(x)), 1) if self.with_pool else x


squeezenet1_0 = builder("squeezenet1_0", SqueezeNet, model_urls, version="1.0")
squeezenet1_1 = builder("squeezenet1_1", SqueezeNet, model_urls, version="1.1")
