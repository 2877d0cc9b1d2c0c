"""Inception v3 (Szegedy et al., 2015)."""

from typing import NamedTuple

from oarlock.ir.aliases import IntOrInts
from oarlock.ir.variable import Variable
from oarlock.paddle import nn
from oarlock.paddle.tensor import concat, flatten
from oarlock.paddle.vision.models._parts import dropout, through, uniform
from oarlock.paddle.vision.models._pretrained import builder, on_hapi
from oarlock.paddle.vision.ops import ConvNormActivation

__all__ = ["InceptionV3", "inception_v3"]

model_urls = on_hapi(inception_v3="649a4547c3243e8b59c656f41fe330b8")
_ROW, _COLUMN = (1, 7), (7, 1)


class _Step(NamedTuple):
    """A convolution. One with a stride is not padded, and a fork is a 1x3 and a 3x1 side by side."""

    width: int
    size: IntOrInts = 1
    stride: int = 1
    forks: bool = False


class InceptionBlock(nn.Layer):
    """Concatenates branches of convolutions, and last a pooling.

    That is an average, projected to `pooled` channels, or without those a maximum that halves the image.
    """

    def __init__(self, inputs: int, pooled: int | None, **branches: list[_Step]) -> None:
        super().__init__()
        self._paths: list[list[list[str]]] = []  # the names of the sublayers that run side by side, step by step
        for branch, steps in branches.items():
            width, path = inputs, []
            for number, step in enumerate(steps, 1):
                name = f"branch{branch[1:]}_{number}" if len(steps) > 1 else f"branch{branch[1:]}"
                sizes = {f"{name}a": (1, 3), f"{name}b": (3, 1)} if step.forks else {name: step.size}
                for name, size in sizes.items():
                    padding = 0 if step.stride > 1 else None
                    self.add_sublayer(name, ConvNormActivation(width, step.width, size, step.stride, padding))
                width = step.width
                path.append(list(sizes))
            self._paths.append(path)
        self.branch_pool = nn.AvgPool2D(3, 1, 1, exclusive=False) if pooled else nn.MaxPool2D(3, 2)
        self._paths.append([["branch_pool"]])
        if pooled:
            self.branch_pool_conv = ConvNormActivation(inputs, pooled, 1)
            self._paths[-1].append(["branch_pool_conv"])

    def forward(self, x: Variable) -> Variable:
        ends = []
        for path in self._paths:
            results = [x]
            for names in path:
                results = [getattr(self, name)(results[0]) for name in names]
            ends += results
        return concat(ends, 1)


def _at_35(inputs: int, pooled: int) -> nn.Layer:
    double = [_Step(64), _Step(96, 3), _Step(96, 3)]
    return InceptionBlock(inputs, pooled, _1x1=[_Step(64)], _5x5=[_Step(48), _Step(64, 5)], _3x3dbl=double)


def _down_to_17() -> nn.Layer:
    return InceptionBlock(288, None, _3x3=[_Step(384, 3, 2)], _3x3dbl=[_Step(64), _Step(96, 3), _Step(96, 3, 2)])


def _at_17(inner: int) -> nn.Layer:
    single, double = ([_Step(inner, size) for size in sizes] for sizes in [(1, _ROW), (1, _COLUMN, _ROW, _COLUMN)])
    return InceptionBlock(
        768, 192, _1x1=[_Step(192)], _7x7=[*single, _Step(192, _COLUMN)], _7x7dbl=[*double, _Step(192, _ROW)]
    )


def _down_to_8() -> nn.Layer:
    long = [_Step(192), _Step(192, _ROW), _Step(192, _COLUMN), _Step(192, 3, 2)]
    return InceptionBlock(768, None, _3x3=[_Step(192), _Step(320, 3, 2)], _7x7x3=long)


def _at_8(inputs: int) -> nn.Layer:
    fork = _Step(384, forks=True)
    double = [_Step(448), _Step(384, 3), fork]
    return InceptionBlock(inputs, 192, _1x1=[_Step(320)], _3x3=[_Step(384), fork], _3x3dbl=double)


class InceptionStem(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.conv_1a_3x3, self.conv_2a_3x3 = ConvNormActivation(3, 32, 3, 2, 0), ConvNormActivation(32, 32, padding=0)
        self.conv_2b_3x3, self.max_pool = ConvNormActivation(32, 64), nn.MaxPool2D(3, 2)
        self.conv_3b_1x1, self.conv_4a_3x3 = ConvNormActivation(64, 80, 1), ConvNormActivation(80, 192, padding=0)

    def forward(self, x: Variable) -> Variable:
        return self.max_pool(through(x, *self.children()))


class InceptionV3(nn.Layer):
    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.num_classes, self.with_pool, self.inception_stem = num_classes, with_pool, InceptionStem()
        blocks = [_at_35(192, 32), _at_35(256, 64), _at_35(288, 64), _down_to_17()]
        blocks += [*map(_at_17, (128, 160, 160, 192)), _down_to_8(), _at_8(1280), _at_8(2048)]
        self.inception_block_list = nn.LayerList(blocks)
        if with_pool:
            self.avg_pool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.dropout, self.fc = dropout(0.2), nn.Linear(2048, num_classes, uniform(2048**-0.5))

    def forward(self, x: Variable) -> Variable:
        x = through(x, self.inception_stem, *self.inception_block_list)
        x = self.avg_pool(x) if self.with_pool else x
        return self.fc(self.dropout(flatten(x, 1))) if self.num_classes > 0 else x


inception_v3 = builder("inception_v3", InceptionV3, model_urls)
