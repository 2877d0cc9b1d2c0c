"""AlexNet (Krizhevsky et al., 2012)."""

from oarlock.ir.variable import Variable
from oarlock.paddle import nn
from oarlock.paddle.nn.functional import relu
from oarlock.paddle.tensor import flatten
from oarlock.paddle.vision.models._parts import Chain, dropout, through, uniform
from oarlock.paddle.vision.models._pretrained import CLAS, builder

__all__ = ["AlexNet", "alexnet"]

model_urls = {"alexnet": (CLAS.format("AlexNet"), "7f0f9f737132e02732d75a1459d98a43")}
_FEATURES = 256 * 6 * 6


def _conv(inputs: int, outputs: int, size: int, stride: int = 1, padding: int = 1) -> nn.Layer:
    start = uniform((inputs * size * size) ** -0.5)
    return nn.Conv2D(inputs, outputs, size, stride, padding, weight_attr=start, bias_attr=start)


def _pooled(conv: nn.Layer) -> nn.Layer:
    return Chain(_conv=conv, relu=nn.ReLU(), _pool=nn.MaxPool2D(3, 2))


class AlexNet(nn.Layer):
    def __init__(self, num_classes: int = 1000) -> None:
        super().__init__()
        self._conv1, self._conv2 = _pooled(_conv(3, 64, 11, 4, 2)), _pooled(_conv(64, 192, 5, padding=2))
        self._conv3, self._conv4, self._conv5 = _conv(192, 384, 3), _conv(384, 256, 3), _pooled(_conv(256, 256, 3))
        self.num_classes = num_classes
        if num_classes > 0:
            start = uniform(_FEATURES**-0.5)
            self._drop1, self._fc6 = dropout(0.5), nn.Linear(_FEATURES, 4096, start, start)
            self._drop2, self._fc7 = dropout(0.5), nn.Linear(4096, 4096, start, start)
            self._fc8 = nn.Linear(4096, num_classes, start, start)

    def forward(self, inputs: Variable) -> Variable:
        x = through(inputs, self._conv1, self._conv2, self._conv3, relu, self._conv4, relu, self._conv5)
        if self.num_classes <= 0:
            return x
        return through(flatten(x, 1), self._drop1, self._fc6, relu, self._drop2, self._fc7, relu, self._fc8)


alexnet = builder("alexnet", AlexNet, model_urls)
