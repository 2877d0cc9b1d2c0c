"""Normalization as layers."""

import math
from collections.abc import Sized

from oarlock.eager.tensor import ParamBase
from oarlock.errors import ArgumentError
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.layers.common import without_gradient
from oarlock.frontend.parameters.attr import ParamAttr, ParamAttrLike
from oarlock.ir.aliases import IntOrInts
from oarlock.ir.variable import Variable
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn._steps import Name, require_rank
from oarlock.paddle.nn.functional.norm import layout_of
from oarlock.paddle.nn.initializer import Constant
from oarlock.paddle.nn.layer._functional import Functional

__all__ = [
    "BatchNorm1D", "BatchNorm2D", "BatchNorm3D", "GroupNorm", "InstanceNorm1D", "InstanceNorm2D", "InstanceNorm3D",
    "LayerNorm", "LocalResponseNorm",
]  # fmt: skip


class LocalResponseNorm(Functional, function=F.local_response_norm): ...


def _scale_and_shift(layer: Layer, size: int, weight_attr: ParamAttrLike, bias_attr: ParamAttrLike) -> list[ParamBase]:
    """Creates a norm's weight and bias. An attribute of False still creates the parameter, but frozen."""
    made = []
    for attr, is_bias in ((weight_attr, False), (bias_attr, True)):
        made.append(layer.create_parameter([size], attr or None, None, is_bias, Constant(float(not is_bias))))
        made[-1].stop_gradient = attr is False or getattr(attr, "learning_rate", 1) == 0 or not made[-1].trainable
    return made


class _BatchNormBase(Layer):
    _ranks: tuple[int, ...] = (2, 3, 4, 5)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        use_global_stats: bool | None = None,
        name: Name = None,
    ) -> None:
        super().__init__()
        self._num_features, self._momentum, self._epsilon = num_features, momentum, epsilon
        self._data_format, self._use_global_stats = data_format, use_global_stats
        self.weight, self.bias = _scale_and_shift(self, num_features, weight_attr, bias_attr)
        self._mean = self._statistic(name and f"{name}_mean", 0.0)
        self._variance = self._statistic(name and f"{name}_variance", 1.0)

    def _statistic(self, name: Name, start: float) -> Variable:
        made = self.create_parameter([self._num_features], ParamAttr(name, Constant(start), trainable=False))
        return without_gradient(made)

    def forward(self, input: Variable) -> Variable:
        require_rank(type(self).__name__, input, *self._ranks)
        options = self.training, self._momentum, self._epsilon, self._data_format, self._use_global_stats
        return F.batch_norm(input, self._mean, self._variance, self.weight, self.bias, *options)

    def extra_repr(self) -> str:
        return f"num_features={self._num_features}, momentum={self._momentum}, epsilon={self._epsilon}"


class BatchNorm2D(_BatchNormBase):
    _ranks = (4,)


class BatchNorm1D(_BatchNormBase):
    _ranks = (2, 3)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCL",
        use_global_stats: bool | None = None,
        name: Name = None,
    ) -> None:
        super().__init__(num_features, momentum, epsilon, weight_attr, bias_attr, data_format, use_global_stats, name)


class BatchNorm3D(_BatchNormBase):
    _ranks = (5,)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCDHW",
        use_global_stats: bool | None = None,
        name: Name = None,
    ) -> None:
        super().__init__(num_features, momentum, epsilon, weight_attr, bias_attr, data_format, use_global_stats, name)


class _InstanceNormBase(Layer):
    _ranks: tuple[int, ...]

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-5,
        momentum: float = 0.9,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        name: Name = None,
    ) -> None:
        super().__init__()
        if (weight_attr is False) != (bias_attr is False):
            raise ArgumentError("weight_attr and bias_attr must both be False, or neither")
        self._num_features, self._epsilon, self._data_format = num_features, epsilon, data_format
        self.scale = self.create_parameter([num_features], weight_attr, default_initializer=Constant(1.0))
        self.bias = self.create_parameter([num_features], bias_attr, is_bias=True)

    def forward(self, input: Variable) -> Variable:
        require_rank(type(self).__name__, input, *self._ranks)
        return F.instance_norm(
            input, weight=self.scale, bias=self.bias, eps=self._epsilon, data_format=self._data_format
        )

    def extra_repr(self) -> str:
        return f"num_features={self._num_features}, epsilon={self._epsilon}"


class InstanceNorm1D(_InstanceNormBase):
    _ranks = (2, 3)


class InstanceNorm2D(_InstanceNormBase):
    _ranks = (4,)


class InstanceNorm3D(_InstanceNormBase):
    _ranks = (5,)


class GroupNorm(Layer):
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        epsilon: float = 1e-5,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        name: Name = None,
    ) -> None:
        super().__init__()
        self._num_groups, self._num_channels, self._epsilon = num_groups, num_channels, epsilon
        self._layout = layout_of(data_format)
        self.weight, self.bias = _scale_and_shift(self, num_channels, weight_attr, bias_attr)

    def forward(self, input: Variable) -> Variable:
        attrs = {"epsilon": self._epsilon, "groups": self._num_groups, "data_layout": self._layout}
        return self._helper.call("group_norm", {"X": input, "Scale": self.weight, "Bias": self.bias}, attrs)[-1]

    def extra_repr(self) -> str:
        return f"num_groups={self._num_groups}, num_channels={self._num_channels}, epsilon={self._epsilon}"


class LayerNorm(Layer):
    def __init__(
        self,
        normalized_shape: IntOrInts,
        epsilon: float = 1e-5,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        name: Name = None,
    ) -> None:
        super().__init__()
        self._normalized_shape = list(normalized_shape) if isinstance(normalized_shape, Sized) else [normalized_shape]
        self._epsilon, shape = epsilon, [math.prod(self._normalized_shape)]
        self.weight = self.create_parameter(shape, weight_attr, default_initializer=Constant(1.0))
        self.bias = self.create_parameter(shape, bias_attr, is_bias=True)

    def forward(self, input: Variable) -> Variable:
        return F.layer_norm(input, self._normalized_shape, self.weight, self.bias, self._epsilon)

    def extra_repr(self) -> str:
        return f"normalized_shape={self._normalized_shape}, epsilon={self._epsilon}"
