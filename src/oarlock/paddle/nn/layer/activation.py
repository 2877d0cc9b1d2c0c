"""Activations as layers."""

from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.ir.variable import Variable
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn._steps import Name, name_repr
from oarlock.paddle.nn.initializer import Constant
from oarlock.paddle.nn.layer._functional import Functional, PrivateFunctional

__all__ = [
    "CELU", "ELU", "GELU", "GLU", "SELU", "Hardshrink", "Hardsigmoid", "Hardswish", "Hardtanh", "LeakyReLU",
    "LogSigmoid", "LogSoftmax", "Maxout", "Mish", "PReLU", "RReLU", "ReLU", "ReLU6", "Sigmoid", "Silu", "Softmax",
    "Softmax2D", "Softplus", "Softshrink", "Softsign", "Swish", "Tanh", "Tanhshrink", "ThresholdedReLU",
]  # fmt: skip


class CELU(PrivateFunctional, function=F.celu): ...


class ELU(PrivateFunctional, function=F.elu): ...


class GELU(PrivateFunctional, function=F.gelu): ...


class GLU(PrivateFunctional, function=F.glu): ...


class Hardshrink(PrivateFunctional, function=F.hardshrink): ...


class Hardsigmoid(Functional, function=F.hardsigmoid, options="name"): ...


class Hardswish(PrivateFunctional, function=F.hardswish): ...


class Hardtanh(PrivateFunctional, function=F.hardtanh): ...


class LeakyReLU(PrivateFunctional, function=F.leaky_relu): ...


class LogSigmoid(PrivateFunctional, function=F.log_sigmoid): ...


class Maxout(PrivateFunctional, function=F.maxout): ...


class Mish(PrivateFunctional, function=F.mish): ...


class RReLU(PrivateFunctional, function=F.rrelu):
    def extra_repr(self) -> str:
        state = f"training={self.training}, dtype={self._dtype}"
        return f"lower={self._lower}, upper={self._upper}, {state}{name_repr(self._name)}"


class ReLU(PrivateFunctional, function=F.relu): ...


class ReLU6(PrivateFunctional, function=F.relu6): ...


class SELU(PrivateFunctional, function=F.selu): ...


class Sigmoid(Functional, function=F.sigmoid): ...


class Silu(PrivateFunctional, function=F.silu): ...


class Softplus(PrivateFunctional, function=F.softplus): ...


class Softshrink(PrivateFunctional, function=F.softshrink): ...


class Softsign(PrivateFunctional, function=F.softsign): ...


class Swish(PrivateFunctional, function=F.swish): ...


class Tanh(PrivateFunctional, function=F.tanh): ...


class Tanhshrink(PrivateFunctional, function=F.tanhshrink): ...


class ThresholdedReLU(PrivateFunctional, function=F.thresholded_relu): ...


class Softmax2D(PrivateFunctional, function=F.softmax, options="name", stored={"dtype": "_dtype"}, axis=-3): ...


class Softmax(PrivateFunctional, function=F.softmax, options="axis name", stored={"dtype": "_dtype"}): ...


class LogSoftmax(PrivateFunctional, function=F.log_softmax, options="axis name"): ...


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
        self._num_parameters, self._init, self._weight_attr = num_parameters, init, weight_attr
        self._data_format, self._name = data_format, name
        self._weight = self.create_parameter([num_parameters], weight_attr, default_initializer=Constant(init))

    def forward(self, x: Variable) -> Variable:
        return F.prelu(x, self._weight, self._data_format)

    def extra_repr(self) -> str:
        options = f"num_parameters={self._num_parameters}, data_format={self._data_format}, init={self._init}"
        return f"{options}, dtype={self._dtype}{name_repr(self._name)}"
