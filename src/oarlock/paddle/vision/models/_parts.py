"""What the models share."""

from collections.abc import Callable

from oarlock.frontend.parameters.attr import ParamAttr
from oarlock.ir.variable import Variable
from oarlock.paddle import nn

Activation = Callable[[], nn.Layer] | None
Norm = Callable[[int], nn.Layer]


class Chain(nn.Layer):
    """Runs its sublayers in order. They are attributes, under the names that they are given."""

    def __init__(self, **steps: nn.Layer) -> None:
        super().__init__()
        for name, step in steps.items():
            self.add_sublayer(name, step)

    def forward(self, x: Variable) -> Variable:
        return through(x, *self.children())


def through(x: Variable, *steps: Callable[[Variable], Variable]) -> Variable:
    for step in steps:
        x = step(x)
    return x


def uniform(bound: float) -> ParamAttr:
    return ParamAttr(initializer=nn.initializer.Uniform(-bound, bound))


def dropout(probability: float) -> nn.Layer:
    """The kind that scales in prediction, with which the older models were trained."""
    return nn.Dropout(probability, mode="downscale_in_infer")


def multiple_of_8(channels: float) -> int:
    """The nearest one, unless that loses over a tenth of the channels."""
    nearest = max(int(channels + 4) // 8, 1) * 8
    return nearest + 8 * (nearest < 0.9 * channels)
