"""DenseNet (Huang et al., 2016)."""

from oarlock.errors import ArgumentError
from oarlock.ir.variable import Variable
from oarlock.paddle import nn
from oarlock.paddle.tensor import concat, flatten
from oarlock.paddle.vision.models import _parts
from oarlock.paddle.vision.models._parts import Chain, through, uniform
from oarlock.paddle.vision.models._pretrained import CLAS, builder

__all__ = ["DenseNet", "densenet121", "densenet161", "densenet169", "densenet201", "densenet264"]

# By depth: the channels that each layer adds, the layers in each block, and the MD5 of the weights.
_DESIGNS = {
    121: (32, (6, 12, 24, 16), "db1b239ed80a905290fd8b01d3af08e4"),
    161: (48, (6, 12, 36, 24), "62158869cb315098bd25ddbfd308a853"),
    169: (32, (6, 12, 32, 32), "82cc7c635c3f19098c748850efb2d796"),
    201: (32, (6, 12, 48, 32), "16ca29565a7712329cf9e36e02caaf58"),
    264: (32, (6, 12, 64, 48), "3270ce516b85370bba88cfdd9f60bff4"),
}
model_urls = {f"densenet{depth}": (CLAS.format(f"DenseNet{depth}"), md5) for depth, (*_, md5) in _DESIGNS.items()}


def _norm_then_conv(inputs: int, outputs: int, size: int) -> nn.Layer:
    norm = nn.BatchNorm(inputs, act="relu")
    return Chain(_batch_norm=norm, _conv=nn.Conv2D(inputs, outputs, size, padding=size // 2, bias_attr=False))


class DenseLayer(Chain):
    """Appends `growth` new channels to its input."""

    def __init__(self, inputs: int, growth: int, bn_size: int, dropout: float) -> None:
        super().__init__(
            bn_ac_func1=_norm_then_conv(inputs, bn_size * growth, 1),
            bn_ac_func2=_norm_then_conv(bn_size * growth, growth, 3),
            **({"dropout_func": _parts.dropout(dropout)} if dropout else {}),
        )

    def forward(self, x: Variable) -> Variable:
        return concat([x, super().forward(x)], 1)


class DenseNet(nn.Layer):
    """Each layer's bottleneck is `bn_size` times as wide as what it adds."""

    def __init__(
        self, layers: int = 121, bn_size: int = 4, dropout: float = 0.0, num_classes: int = 1000, with_pool: bool = True
    ) -> None:
        super().__init__()
        if layers not in _DESIGNS:
            raise ArgumentError(f"layers must be one of {list(_DESIGNS)}, but got {layers!r}")
        growth, self.block_config, _ = _DESIGNS[layers]
        self.num_classes, self.with_pool, width = num_classes, with_pool, 2 * growth
        stem = nn.Conv2D(3, width, 7, 2, 3, bias_attr=False)
        self.conv1_func = Chain(_conv=stem, _batch_norm=nn.BatchNorm(width, act="relu"))
        self.pool2d_max = nn.MaxPool2D(3, 2, 1)
        self.dense_block_func_list: list[nn.Layer] = []
        self.transition_func_list: list[nn.Layer] = []
        for stage, count in enumerate(self.block_config, 2):
            if stage > 2:
                halving = Chain(conv_ac_func=_norm_then_conv(width, width // 2, 1), pool2d_avg=nn.AvgPool2D(2, 2))
                self.transition_func_list.append(self.add_sublayer(f"tr_conv{stage - 1}_blk", halving))
                width //= 2
            steps = (DenseLayer(width + at * growth, growth, bn_size, dropout) for at in range(count))
            block = Chain(**{f"conv{stage}_{number}": step for number, step in enumerate(steps, 1)})
            self.dense_block_func_list.append(self.add_sublayer(f"db_conv_{stage}", block))
            width += count * growth
        self.batch_norm = nn.BatchNorm(width, act="relu")
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.out = nn.Linear(width, num_classes, uniform(width**-0.5))

    def forward(self, input: Variable) -> Variable:
        x = self.pool2d_max(self.conv1_func(input))
        for steps in zip(self.dense_block_func_list, [*self.transition_func_list, self.batch_norm]):
            x = through(x, *steps)
        x = self.pool2d_avg(x) if self.with_pool else x
        return self.out(flatten(x, 1)) if self.num_classes > 0 else x


densenet121, densenet161, densenet169, densenet201, densenet264 = (
    builder(f"densenet{depth}", DenseNet, model_urls, layers=depth) for depth in _DESIGNS
)
