"""The sparse layers."""

import math

from oarlock.errors import UnsupportedError
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.layers.common import choice, positive_per_axis
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.ir.aliases import IntOrInts, PaddingLike
from oarlock.ir.variable import Variable
from oarlock.paddle import nn
from oarlock.paddle._arguments import Name
from oarlock.paddle.sparse.nn import functional as F
from oarlock.paddle.sparse.nn._windows import as_points, convolve
from oarlock.paddle.tensor.sparse import SparseTensor, as_sparse

__all__ = [
    "BatchNorm", "Conv2D", "Conv3D", "LeakyReLU", "MaxPool3D", "ReLU", "ReLU6", "Softmax", "SubmConv2D", "SubmConv3D",
    "SyncBatchNorm",
]  # fmt: skip


class ReLU(nn.ReLU):
    def forward(self, x: SparseTensor) -> SparseTensor:
        return as_sparse(x).holding(super().forward(x.entries))


class ReLU6(nn.ReLU6):
    def forward(self, x: SparseTensor) -> SparseTensor:
        return as_sparse(x).holding(super().forward(x.entries))


class LeakyReLU(nn.LeakyReLU):
    def forward(self, x: SparseTensor) -> SparseTensor:
        return as_sparse(x).holding(super().forward(x.entries))


class Softmax(nn.Softmax):
    def forward(self, x: SparseTensor) -> SparseTensor:
        return F.softmax(x, self._axis)


class MaxPool3D(Layer):
    """Raises: for `return_mask`, which Paddle ignores."""

    def __init__(
        self,
        kernel_size: IntOrInts,
        stride: IntOrInts | None = None,
        padding: PaddingLike = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NDHWC",
        name: Name = None,
    ) -> None:
        super().__init__()
        if return_mask:
            raise UnsupportedError("sparse pooling gives no mask")
        self._options = kernel_size, stride, padding, ceil_mode, data_format

    def forward(self, x: SparseTensor) -> SparseTensor:
        return F.max_pool3d(x, *self._options)


class BatchNorm(nn.BatchNorm1D):
    """Normalizes each channel over the stored points."""

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NDHWC",
        use_global_stats: bool | None = None,
        name: Name = None,
    ) -> None:
        choice("data_format", data_format, "NDHWC", "NHWC")
        super().__init__(num_features, momentum, epsilon, weight_attr, bias_attr, "NC", use_global_stats, name)

    def forward(self, input: Variable) -> SparseTensor:
        return as_sparse(input).holding(super().forward(as_sparse(input).entries))


class SyncBatchNorm(nn.SyncBatchNorm):
    """Like `BatchNorm`, over the points of all the processes."""

    def forward(self, x: Variable) -> SparseTensor:
        return as_sparse(x).holding(super().forward(as_sparse(x).entries))

    @classmethod
    def convert_sync_batchnorm(cls, layer: Layer) -> Layer:
        """Replaces each batch norm, sparse or dense, with a synchronized one of its kind that shares its tensors."""
        if isinstance(layer, BatchNorm):
            made = cls(layer._num_features, layer._momentum, layer._epsilon)
            made.weight, made.bias, made._mean, made._variance = layer.weight, layer.bias, layer._mean, layer._variance
            made.training = layer.training
            return made
        children = list(layer.named_children())
        for name, child in children:
            layer.add_sublayer(name, cls.convert_sync_batchnorm(child))
        return layer if children or isinstance(layer, cls) else nn.SyncBatchNorm.convert_sync_batchnorm(layer)


class _Conv(Layer):
    _rank: int
    _submanifold = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntOrInts,
        stride: IntOrInts = 1,
        padding: PaddingLike = 0,
        dilation: IntOrInts = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str | None = None,
    ) -> None:
        super().__init__()
        choice("padding_mode", padding_mode, "zeros")
        self._options = stride, padding, dilation, groups
        self._data_format = data_format or ("NDHWC" if self._rank == 3 else "NHWC")
        reads = [*positive_per_axis("kernel_size", kernel_size, self._rank), in_channels]
        start = nn.initializer.Normal(0.0, math.sqrt(2 / math.prod(reads)))
        self.weight = self.create_parameter([*reads, out_channels], weight_attr, default_initializer=start)
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True)

    def forward(self, x: SparseTensor) -> SparseTensor:
        points = as_points(x, self._rank, self._data_format)
        return convolve(points, self.weight, self.bias, *self._options, submanifold=self._submanifold)


class _SubmConv(_Conv):
    _submanifold = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntOrInts,
        stride: IntOrInts = 1,
        padding: PaddingLike = 0,
        dilation: IntOrInts = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        key: str | None = None,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str | None = None,
    ) -> None:
        windows = kernel_size, stride, padding, dilation, groups, padding_mode
        super().__init__(in_channels, out_channels, *windows, weight_attr, bias_attr, data_format)


class Conv2D(_Conv):
    _rank = 2


class Conv3D(_Conv):
    _rank = 3


class SubmConv2D(_SubmConv):
    _rank = 2


class SubmConv3D(_SubmConv):
    _rank = 3
