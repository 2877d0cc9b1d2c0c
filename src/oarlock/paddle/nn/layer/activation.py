"""Activations as layers."""

from typing import Any

from oarlock.frontend.dygraph.layer import Layer
from oarlock.ir.variable import Variable
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn._steps import Name
from oarlock.paddle.nn.initializer import Constant
from oarlock.paddle.nn.layer._functional import layer_of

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

CELU = layer_of("CELU", F.celu)
ELU = layer_of("ELU", F.elu)
GELU = layer_of("GELU", F.gelu)
Hardshrink = layer_of("Hardshrink", F.hardshrink)
Hardsigmoid = layer_of("Hardsigmoid", F.hardsigmoid, options="name")
Hardswish = layer_of("Hardswish", F.hardswish)
Hardtanh = layer_of("Hardtanh", F.hardtanh)
LeakyReLU = layer_of("LeakyReLU", F.leaky_relu)
LogSigmoid = layer_of("LogSigmoid", F.log_sigmoid)
Maxout = layer_of("Maxout", F.maxout)
Mish = layer_of("Mish", F.mish)
RReLU = layer_of("RReLU", F.rrelu)
ReLU = layer_of("ReLU", F.relu)
ReLU6 = layer_of("ReLU6", F.relu6)
SELU = layer_of("SELU", F.selu)
Sigmoid = layer_of("Sigmoid", F.sigmoid)
Silu = layer_of("Silu", F.silu)
Softplus = layer_of("Softplus", F.softplus)
Softshrink = layer_of("Softshrink", F.softshrink)
Softsign = layer_of("Softsign", F.softsign)
Swish = layer_of("Swish", F.swish)
Tanh = layer_of("Tanh", F.tanh)
Tanhshrink = layer_of("Tanhshrink", F.tanhshrink)
ThresholdedReLU = layer_of("ThresholdedReLU", F.thresholded_relu)
Softmax2D = layer_of("Softmax2D", F.softmax, options="name", axis=-3)
Softmax = layer_of("Softmax", F.softmax, options="axis name")
LogSoftmax = layer_of("LogSoftmax", F.log_softmax, options="axis name")


class PReLU(Layer):
    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        weight_attr: Any = None,
        data_format: str = "NCHW",
        name: Name = None,
    ) -> None:
        super().__init__()
        self._data_format = data_format
        self._weight = self.create_parameter([num_parameters], weight_attr, default_initializer=Constant(init))

    def forward(self, x: Variable) -> Variable:
        return F.prelu(x, self._weight, self._data_format)
