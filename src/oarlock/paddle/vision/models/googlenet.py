"""GoogLeNet (Szegedy et al., 2014)."""

from oarlock.ir.variable import Variable
from oarlock.paddle import nn
from oarlock.paddle.nn.functional import relu
from oarlock.paddle.tensor import concat, flatten
from oarlock.paddle.vision.models._parts import Chain, dropout, through, uniform
from oarlock.paddle.vision.models._pretrained import CLAS, builder

__all__ = ["GoogLeNet", "googlenet"]

model_urls = {"googlenet": (CLAS.format("GoogLeNet"), "80c06f038e905c53ab32c40eca6e26ae")}
# The paper's table: channels of the input, the 1x1, the 3x3's reduction and itself, the 5x5's two, and the pooling's.
_MODULES = {
    "3a": (192, 64, 96, 128, 16, 32, 32),
    "3b": (256, 128, 128, 192, 32, 96, 64),
    "4a": (480, 192, 96, 208, 16, 48, 64),
    "4b": (512, 160, 112, 224, 24, 64, 64),
    "4c": (512, 128, 128, 256, 24, 64, 64),
    "4d": (512, 112, 144, 288, 32, 64, 64),
    "4e": (528, 256, 160, 320, 32, 128, 128),
    "5a": (832, 256, 160, 320, 32, 128, 128),
    "5b": (832, 384, 192, 384, 48, 128, 128),
}


def _conv(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> nn.Layer:
    return Chain(_conv=nn.Conv2D(inputs, outputs, size, stride, size // 2, bias_attr=False))


def _linear(inputs: int, outputs: int, fan: int = 1024) -> nn.Layer:
    return nn.Linear(inputs, outputs, uniform((3 / fan) ** 0.5))


class Inception(nn.Layer):
    def __init__(self, inputs: int, ones: int, to_3: int, threes: int, to_5: int, fives: int, pooled: int) -> None:
        super().__init__()
        self._conv1 = _conv(inputs, ones)
        self._conv3r, self._conv3 = _conv(inputs, to_3), _conv(to_3, threes, 3)
        self._conv5r, self._conv5 = _conv(inputs, to_5), _conv(to_5, fives, 5)
        self._pool, self._convprj = nn.MaxPool2D(3, 1, 1), _conv(inputs, pooled)

    def forward(self, x: Variable) -> Variable:
        paths = [self._conv1], [self._conv3r, self._conv3], [self._conv5r, self._conv5], [self._pool, self._convprj]
        return relu(concat([through(x, *path) for path in paths], 1))


class GoogLeNet(nn.Layer):
    """Returns a list: the logits, and those of the two auxiliary classifiers."""

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.num_classes, self.with_pool = num_classes, with_pool
        self._conv, self._pool = _conv(3, 64, 7, 2), nn.MaxPool2D(3, 2)
        self._conv_1, self._conv_2 = _conv(64, 64), _conv(64, 192, 3)
        for name, widths in _MODULES.items():
            self.add_sublayer(f"_ince{name}", Inception(*widths))
        if with_pool:
            self._pool_5, self._pool_o1, self._pool_o2 = nn.AdaptiveAvgPool2D(1), nn.AvgPool2D(5, 3), nn.AvgPool2D(5, 3)
        if num_classes > 0:
            self._drop, self._fc_out = dropout(0.4), _linear(1024, num_classes)
            self._conv_o1, self._fc_o1 = _conv(512, 128), _linear(1152, 1024, 2048)
            self._drop_o1, self._out1 = dropout(0.7), _linear(1024, num_classes)
            self._conv_o2, self._fc_o2 = _conv(528, 128), _linear(1152, 1024, 2048)
            self._drop_o2, self._out2 = dropout(0.7), _linear(1024, num_classes)

    def forward(self, inputs: Variable) -> list[Variable]:
        stem = through(inputs, self._conv, self._pool, self._conv_1, self._conv_2, self._pool)
        early = through(stem, self._ince3a, self._ince3b, self._pool, self._ince4a)
        middle = through(early, self._ince4b, self._ince4c, self._ince4d)
        last = through(middle, self._ince4e, self._pool, self._ince5a, self._ince5b)
        if self.with_pool:
            last, early, middle = self._pool_5(last), self._pool_o1(early), self._pool_o2(middle)
        if self.num_classes > 0:
            last = self._fc_out(flatten(self._drop(last), 1))
            early = through(flatten(self._conv_o1(early), 1), self._fc_o1, relu, self._drop_o1, self._out1)
            middle = through(flatten(self._conv_o2(middle), 1), self._fc_o2, self._drop_o2, self._out2)
        return [last, early, middle]


googlenet = builder("googlenet", GoogLeNet, model_urls)
