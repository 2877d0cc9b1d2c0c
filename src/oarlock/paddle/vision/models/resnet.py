"""ResNet (He et al., 2015), with ResNeXt's groups and Wide ResNet's widths."""

from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.ir.variable import Variable
from oarlock.paddle import nn
from oarlock.paddle.tensor import flatten
from oarlock.paddle.vision.models._parts import Norm, through
from oarlock.paddle.vision.models._pretrained import Builder, builder, on_hapi

__all__ = [
    "ResNet", "resnet18", "resnet34", "resnet50", "resnet101", "resnet152", "resnext50_32x4d", "resnext50_64x4d",
    "resnext101_32x4d", "resnext101_64x4d", "resnext152_32x4d", "resnext152_64x4d", "wide_resnet50_2",
    "wide_resnet101_2",
]  # fmt: skip

model_urls = on_hapi(
    resnet18="cf548f46534aa3560945be4b95cd11c4",
    resnet34="8d2275cf8706028345f78ac0e1d31969",
    resnet50="ca6f485ee1ab0492d38f323885b0ad80",
    resnet101="02f35f034ca3858e1e54d4036443c92d",
    resnet152="7ad16a2f1e7333859ff986138630fd7a",
    resnext50_32x4d="dc47483169be7d6f018fcbb7baf8775d",
    resnext50_64x4d="063d4b483e12b06388529450ad7576db",
    resnext101_32x4d="967b090039f9de2c8d06fe994fb9095f",
    resnext101_64x4d="98e04e7ca616a066699230d769d03008",
    resnext152_32x4d="18ff0beee21f2efc99c4b31786107121",
    resnext152_64x4d="77c4af00ca42c405fa7f841841959379",
    wide_resnet50_2="0282f804d73debdab289bd9fea3fa6dc",
    wide_resnet101_2="d4360a2d23657f059216f5d5a1a9ac93",
)
_BLOCK_COUNTS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3)}


def _conv(inputs: int, outputs: int, size: int, stride: int = 1, dilation: int = 1, groups: int = 1) -> nn.Layer:
    return nn.Conv2D(inputs, outputs, size, stride, size // 2 * dilation, dilation, groups, bias_attr=False)


class _Block(nn.Layer):
    """Adds a branch of convolutions to its input, or to what `downsample` makes of that."""

    expansion: int  # its output has this many times `planes` channels

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Layer | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Norm | None = None,
    ) -> None:
        super().__init__()
        self.stride = stride
        self._create_branch(inplanes, planes, groups, base_width, dilation, norm_layer or nn.BatchNorm2D)
        self.downsample = downsample

    def _create_branch(self, inputs: int, planes: int, groups: int, base_width: int, dilation: int, norm: Norm) -> None:
        raise NotImplementedError

    def _joined(self, branch: Variable, x: Variable) -> Variable:
        return self.relu(branch + (x if self.downsample is None else self.downsample(x)))


class BasicBlock(_Block):
    """Two 3x3 convolutions. Groups and the base width are for `BottleneckBlock` alone."""

    expansion = 1

    def _create_branch(self, inputs: int, planes: int, groups: int, base_width: int, dilation: int, norm: Norm) -> None:
        if dilation > 1:
            raise UnsupportedError("BasicBlock cannot be dilated", "BottleneckBlock can.")
        self.conv1, self.bn1, self.relu = _conv(inputs, planes, 3, self.stride), norm(planes), nn.ReLU()
        self.conv2, self.bn2 = _conv(planes, planes, 3), norm(planes)

    def forward(self, x: Variable) -> Variable:
        return self._joined(through(x, self.conv1, self.bn1, self.relu, self.conv2, self.bn2), x)


class BottleneckBlock(_Block):
    """A 3x3 convolution between two of 1x1, which narrow and widen."""

    expansion = 4

    def _create_branch(self, inputs: int, planes: int, groups: int, base_width: int, dilation: int, norm: Norm) -> None:
        inner, outputs = planes * base_width // 64 * groups, planes * self.expansion
        self.conv1, self.bn1 = _conv(inputs, inner, 1), norm(inner)
        self.conv2, self.bn2 = _conv(inner, inner, 3, self.stride, dilation, groups), norm(inner)
        self.conv3, self.bn3, self.relu = _conv(inner, outputs, 1), norm(outputs), nn.ReLU()

    def forward(self, x: Variable) -> Variable:
        inner = through(x, self.conv1, self.bn1, self.relu, self.conv2, self.bn2, self.relu)
        return self._joined(self.bn3(self.conv3(inner)), x)


class ResNet(nn.Layer):
    """Four stages of `block`. `width` and `groups` shape the middle of each bottleneck."""

    def __init__(
        self,
        block: type[_Block],
        depth: int = 50,
        width: int = 64,
        num_classes: int = 1000,
        with_pool: bool = True,
        groups: int = 1,
    ) -> None:
        super().__init__()
        if depth not in _BLOCK_COUNTS:
            raise ArgumentError(f"depth must be one of {list(_BLOCK_COUNTS)}, but got {depth!r}")
        self.groups, self.base_width, self.num_classes, self.with_pool = groups, width, num_classes, with_pool
        self._norm_layer, self.inplanes, self.dilation = nn.BatchNorm2D, 64, 1
        self.conv1, self.bn1 = _conv(3, 64, 7, 2), nn.BatchNorm2D(64)
        self.relu, self.maxpool = nn.ReLU(), nn.MaxPool2D(3, 2, 1)
        for stage, count in enumerate(_BLOCK_COUNTS[depth]):
            self.add_sublayer(f"layer{stage + 1}", self._make_layer(block, 64 << stage, count, 2 if stage else 1))
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.fc = nn.Linear(block.expansion * 512, num_classes)

    def _make_layer(
        self, block: type[_Block], planes: int, blocks: int, stride: int = 1, dilate: bool = False
    ) -> nn.Sequential:
        """Makes the next stage. Subclasses call this, and with `dilate` keep the size that the stride would shrink."""
        inputs, dilation, norm = self.inplanes, self.dilation, self._norm_layer
        self.inplanes = outputs = planes * block.expansion
        self.dilation, stride = (dilation * stride, 1) if dilate else (dilation, stride)
        fits = stride == 1 and inputs == outputs
        shortcut = None if fits else nn.Sequential(_conv(inputs, outputs, 1, stride), norm(outputs))
        first = block(inputs, planes, stride, shortcut, self.groups, self.base_width, dilation, norm)
        rest = (block(outputs, planes, 1, None, self.groups, self.base_width, 1, norm) for _ in range(blocks - 1))
        return nn.Sequential(first, *rest)

    def forward(self, x: Variable) -> Variable:
        x = through(
            x, self.conv1, self.bn1, self.relu, self.maxpool, self.layer1, self.layer2, self.layer3, self.layer4
        )
        x = self.avgpool(x) if self.with_pool else x
        return self.fc(flatten(x, 1)) if self.num_classes > 0 else x


def _builder(name: str, depth: int, **fixed: int) -> Builder[ResNet]:
    return builder(name, ResNet, model_urls, block=BasicBlock if depth < 50 else BottleneckBlock, depth=depth, **fixed)


resnet18, resnet34, resnet50, resnet101, resnet152 = (_builder(f"resnet{depth}", depth) for depth in _BLOCK_COUNTS)
resnext50_32x4d, resnext50_64x4d, resnext101_32x4d, resnext101_64x4d, resnext152_32x4d, resnext152_64x4d = (
    _builder(f"resnext{depth}_{groups}x4d", depth, groups=groups, width=4)
    for depth in (50, 101, 152)
    for groups in (32, 64)
)
wide_resnet50_2, wide_resnet101_2 = (_builder(f"wide_resnet{depth}_2", depth, width=128) for depth in (50, 101))
