"""Activations as layers."""

from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.ir.variable import Variable
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn._steps import Name
from oarlock.paddle.nn.initializer import Constant
from oarlock.paddle.nn.layer._functional import Functional

__all__ = [
    "CELU",
    "ELU",
    "GELU",
    "SELU",
    "Hardshrink",
    "Hardsigmoid",
    "Hardswish",
    "Hardtanh",
    "LeakyReLU",
    "LogSigmoid",
    "LogSoftmax",
    "Maxout",
    "Mish",
    "PReLU",
    "RReLU",
    "ReLU",
    "ReLU6",
    "Sigmoid",
    "Silu",
    "Softmax",
    "Softmax2D",
    "Softplus",
    "Softshrink",
    "Softsign",
    "Swish",
    "Tanh",
    "Tanhshrink",
    "ThresholdedReLU",
]  # fmt: skip


class CELU(Functional, function=F.celu): ...


class ELU(Functional, function=F.elu): ...


class GELU(Functional, function=F.gelu): ...


class Hardshrink(Functional, function=F.hardshrink): ...


class Hardsigmoid(Functional, function=F.hardsigmoid, options="name"): ...


class Hardswish(Functional, function=F.hardswish): ...


class Hardtanh(Functional, function=F.hardtanh): ...


class LeakyReLU(Functional, function=F.leaky_relu): ...


class LogSigmoid(Functional, function=F.log_sigmoid): ...


class Maxout(Functional, function=F.maxout): ...


class Mish(Functional, function=F.mish): ...


class RReLU(Functional, function=F.rrelu): ...


class ReLU(Functional, function=F.relu): ...


class ReLU6(Functional, function=F.relu6): ...


class SELU(Functional, function=F.selu): ...


class Sigmoid(Functional, function=F.sigmoid): ...


class Silu(Functional, function=F.silu): ...


class Softplus(Functional, function=F.softplus): ...


class Softshrink(Functional, function=F.softshrink): ...


class Softsign(Functional, function=F.softsign): ...


class Swish(Functional, function=F.swish): ...


class Tanh(Functional, function=F.tanh): ...


class Tanhshrink(Functional, function=F.tanhshrink): ...


class ThresholdedReLU(Functional, function=F.thresholded_relu): ...


class Softmax2D(Functional, function=F.softmax, options="name", axis=-3): ...


class Softmax(Functional, function=F.softmax, options="axis name"): ...


class LogSoftmax(Functional, function=F.log_softmax, options="axis name"): ...


class PReLU(Layer):
    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        weight_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        name: Name = None,
    ) -> None:
        super().__init__()
        self._data_format = data_format
        self._weight = self.create_parameter([num_parameters], weight_attr, default_initializer=Constant(init))

    def forward(self, x: Variable) -> Variable:
        return F.prelu(x, self._weight, self._data_format)
