"""Normalization as layers."""

import copy
import math
from collections.abc import Sized

from oarlock import settings
from oarlock.distributed import job
from oarlock.eager.tensor import ParamBase
from oarlock.errors import ArgumentError
from oarlock.frontend.default_dtype import get_default_dtype
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.layers.common import without_gradient
from oarlock.frontend.parameters.attr import ParamAttr, ParamAttrLike
from oarlock.ir.aliases import DTypeLike, IntOrInts
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid.dygraph import BatchNorm, SpectralNorm
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn._steps import Name, name_repr, require_rank
from oarlock.paddle.nn.functional.norm import layout_of, normalize_batch
from oarlock.paddle.nn.initializer import Constant
from oarlock.paddle.nn.layer._functional import Functional

__all__ = [
    "BatchNorm", "BatchNorm1D", "BatchNorm2D", "BatchNorm3D", "GroupNorm", "InstanceNorm1D", "InstanceNorm2D",
    "InstanceNorm3D", "LayerNorm", "LocalResponseNorm", "SpectralNorm", "SyncBatchNorm",
]  # fmt: skip


class LocalResponseNorm(
    Functional, function=F.local_response_norm, inputs="input", shown="size alpha beta k data_format? name?"
): ...


def _scale_and_shift(
    layer: Layer, size: int, weight_attr: ParamAttrLike, bias_attr: ParamAttrLike, dtype: DTypeLike | None = None
) -> list[ParamBase]:
    """Creates a norm's weight and bias. An attribute of False still creates the parameter, but frozen."""
    made = []
    for attr, is_bias in ((weight_attr, False), (bias_attr, True)):
        made.append(layer.create_parameter([size], attr or None, dtype, is_bias, Constant(float(not is_bias))))
        made[-1].stop_gradient = attr is False or getattr(attr, "learning_rate", 1) == 0 or not made[-1].trainable
    return made


class _Ranked(Layer):
    _ranks: tuple[int, ...] = (2, 3, 4, 5)

    def _check_input_dim(self, input: Variable) -> None:
        require_rank(type(self).__name__, input, *self._ranks)


class _BatchNormBase(_Ranked):
    _in_place = _fuse_with_relu = False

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
        super().__init__(dtype="float64" if get_default_dtype() == "float64" else "float32")
        self._weight_attr, self._bias_attr, self._name = weight_attr, bias_attr, name
        self._num_features, self._momentum, self._epsilon = num_features, momentum, epsilon
        self._data_format, self._use_global_stats = data_format, use_global_stats
        if settings.current().release.batch_norm_omits_parameters:
            self.weight = self.create_parameter([num_features], weight_attr, self._dtype, False, Constant(1.0))
            self.bias = self.create_parameter([num_features], bias_attr, self._dtype, is_bias=True)
        else:
            self.weight, self.bias = _scale_and_shift(self, num_features, weight_attr, bias_attr, self._dtype)
        self._mean = self._statistic(name and f"{name}_mean", 0.0)
        self._variance = self._statistic(name and f"{name}_variance", 1.0)

    def _statistic(self, name: Name, start: float) -> Variable:
        attr = ParamAttr(name, Constant(start), trainable=False)
        return without_gradient(self.create_parameter([self._num_features], attr, self._dtype))

    def _check_data_format(self, input: str) -> None:
        layout_of(input)

    def forward(self, input: Variable) -> Variable:
        self._check_input_dim(input)
        options = self.training, self._momentum, self._epsilon, self._data_format, self._use_global_stats
        return F.batch_norm(input, self._mean, self._variance, self.weight, self.bias, *options)

    def extra_repr(self) -> str:
        options = f"num_features={self._num_features}, momentum={self._momentum}, epsilon={self._epsilon}"
        layout = "" if self._data_format == "NCHW" else f", data_format={self._data_format}"
        return options + layout + name_repr(self._name)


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


class SyncBatchNorm(_BatchNormBase):
    """Batch normalization that in training takes its statistics over the batches of all the workers.

    Every worker must call it, and run its backward pass, at the same step.

    Differs: It runs on a CPU too.
    """

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        name: Name = None,
    ) -> None:
        super().__init__(num_features, momentum, epsilon, weight_attr, bias_attr, data_format, None, name)

    def forward(self, x: Variable) -> Variable:
        self._check_input_dim(x)
        is_fixed = not self.training if self._use_global_stats is None else self._use_global_stats
        op_type = "batch_norm" if is_fixed or job.current().size == 1 else "sync_batch_norm"
        options = self.training, is_fixed, self._momentum, self._epsilon, self._data_format
        return normalize_batch(op_type, x, self._mean, self._variance, self.weight, self.bias, *options)

    @classmethod
    def convert_sync_batchnorm(cls, layer: Layer) -> Layer:
        """Replaces each `BatchNorm1D`, `2D` and `3D` with a `SyncBatchNorm` that shares its parameters and statistics.

        Differs: The new layer keeps the old one's mode and `use_global_stats`, and a weight whose bias is frozen.
        Paddle resets them.
        """
        converted: dict[Layer, Layer] = {}
        for each in layer.sublayers(include_self=True):
            if isinstance(each, _BatchNormBase) and not isinstance(each, SyncBatchNorm):
                converted[each] = SyncBatchNorm._in_place_of(each)
        for parent in [*layer.sublayers(include_self=True), *converted.values()]:
            for name, child in list(parent._children()):
                parent.add_sublayer(name, converted.get(child, child))
        return converted.get(layer, layer)

    @classmethod
    def _in_place_of(cls, old: _BatchNormBase) -> "SyncBatchNorm":
        new = cls.__new__(cls)
        Layer.__init__(new)
        for name, value in vars(old).items():
            if name not in ("_full_name", "_helper", "forward"):
                vars(new)[name] = copy.copy(value) if isinstance(value, dict) else value
        return new


class _InstanceNormBase(_Ranked):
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
        self._weight_attr, self._bias_attr, self._momentum = weight_attr, bias_attr, momentum
        self.scale = self.create_parameter([num_features], weight_attr, default_initializer=Constant(1.0))
        self.bias = self.create_parameter([num_features], bias_attr, is_bias=True)

    def forward(self, input: Variable) -> Variable:
        self._check_input_dim(input)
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
        self._weight_attr, self._bias_attr, self._data_format = weight_attr, bias_attr, data_format
        self.weight, self.bias = _scale_and_shift(self, num_channels, weight_attr, bias_attr)

    def forward(self, input: Variable) -> Variable:
        attrs = {"epsilon": self._epsilon, "groups": self._num_groups, "data_layout": layout_of(self._data_format)}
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
        self._weight_attr, self._bias_attr = weight_attr, bias_attr
        self._epsilon, shape = epsilon, [math.prod(self._normalized_shape)]
        self.weight = self.create_parameter(shape, weight_attr, default_initializer=Constant(1.0))
        self.bias = self.create_parameter(shape, bias_attr, is_bias=True)

    def forward(self, input: Variable) -> Variable:
        return F.layer_norm(input, self._normalized_shape, self.weight, self.bias, self._epsilon)

    def extra_repr(self) -> str:
        return f"normalized_shape={self._normalized_shape}, epsilon={self._epsilon}"
