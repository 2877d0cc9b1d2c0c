"""Convolutions as layers."""

import math
from collections.abc import Callable
from typing import ClassVar

from oarlock.errors import ArgumentError
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.layers.common import choice, per_axis, positive_per_axis
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.ir.aliases import IntOrInts, PaddingLike
from oarlock.ir.variable import Variable
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.functional.conv import _conv_nd, _update_padding_nd
from oarlock.paddle.nn.initializer import Normal

__all__ = ["Conv1D", "Conv1DTranspose", "Conv2D", "Conv2DTranspose", "Conv3D", "Conv3DTranspose"]


class _ConvNd(Layer):
    """Convolutions and transposed ones, over `dims` spatial axes.

    As in Paddle, `Conv2D` and `Conv3D` read their padding from `_updated_padding`, and the others from `_padding`.
    """

    _use_cudnn = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntOrInts,
        transposed: bool,
        dims: int,
        stride: IntOrInts = 1,
        padding: PaddingLike = 0,
        padding_mode: str = "zeros",
        output_padding: IntOrInts = 0,
        dilation: IntOrInts = 1,
        groups: int = 1,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__()
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ArgumentError(f"{in_channels} and {out_channels} channels cannot be split into {groups} groups")
        if weight_attr is False:
            raise ArgumentError("a convolution always has a weight, so weight_attr cannot be False")
        self._in_channels, self._out_channels, self._groups = in_channels, out_channels, groups
        self._kernel_size = positive_per_axis("kernel_size", kernel_size, dims)
        self._stride = positive_per_axis("stride", stride, dims)
        self._dilation = positive_per_axis("dilation", dilation, dims)
        self._param_attr, self._bias_attr, self._data_format = weight_attr, bias_attr, data_format
        self._channel_dim = len(data_format) - 1 if data_format[-1] == "C" else 1
        self._op_type = "depthwise_conv2d" if dims == 2 and in_channels == groups > 1 else f"conv{dims}d"

        self._padding, self.output_padding = padding, output_padding
        self._padding_mode = choice("padding_mode", padding_mode, "zeros", "reflect", "replicate", "circular")
        if padding_mode != "zeros":
            amounts, padding = per_axis("padding", padding, dims), 0
            self._reversed_padding_repeated_twice = [each for each in amounts[::-1] for _ in range(2)]
        self._updated_padding, self._padding_algorithm = _update_padding_nd(padding, self._channel_dim > 1, dims)

        channels = [in_channels, out_channels // groups] if transposed else [out_channels, in_channels // groups]
        initializer = None if transposed else Normal(0.0, math.sqrt(2 / (in_channels * math.prod(self._kernel_size))))
        self.weight = self.create_parameter(channels + self._kernel_size, weight_attr, default_initializer=initializer)
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True)

    def extra_repr(self) -> str:
        ones = [1] * len(self._kernel_size)
        options = {
            "stride": (self._stride, ones),
            "padding": (self._padding, 0),
            "padding_mode": (self._padding_mode, "zeros"),
            "output_padding": (self.output_padding, 0),
            "dilation": (self._dilation, ones),
            "groups": (self._groups, 1),
            "data_format": (self._data_format, None),
        }
        unusual = ", ".join(f"{name}={value}" for name, (value, usual) in options.items() if value != usual)
        return f"{self._in_channels}, {self._out_channels}, kernel_size={self._kernel_size}, {unusual}"


class _Forward(_ConvNd):
    def _padded(self, x: Variable) -> Variable:
        if self._padding_mode == "zeros":
            return x
        return F.pad(x, self._reversed_padding_repeated_twice, self._padding_mode, 0, self._data_format)

    def forward(self, x: Variable) -> Variable:
        windows = self._stride, self._updated_padding, self._padding_algorithm, self._dilation
        channels = self._groups, self._data_format, self._channel_dim
        return _conv_nd(self._padded(x), self.weight, self.bias, *windows, *channels, self._op_type)


class _Transposed(_ConvNd):
    _function: ClassVar[Callable[..., Variable]]

    def forward(self, x: Variable, output_size: IntOrInts | None = None) -> Variable:
        return self._function(
            x,
            self.weight,
            self.bias,
            self._stride,
            self._padding,
            self.output_padding if output_size is None else 0,
            dilation=self._dilation,
            groups=self._groups,
            output_size=output_size,
            data_format=self._data_format,
        )


class Conv1D(_Forward):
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
        data_format: str = "NCL",
    ) -> None:
        options = stride, padding, padding_mode, 0, dilation, groups, weight_attr, bias_attr, data_format
        super().__init__(in_channels, out_channels, kernel_size, False, 1, *options)

    def forward(self, x: Variable) -> Variable:
        padding = self._padding if self._padding_mode == "zeros" else 0
        options = self._stride, padding, self._dilation, self._groups, self._data_format
        return F.conv1d(self._padded(x), self.weight, self.bias, *options)


class Conv2D(_Forward):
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
        data_format: str = "NCHW",
    ) -> None:
        options = stride, padding, padding_mode, 0, dilation, groups, weight_attr, bias_attr, data_format
        super().__init__(in_channels, out_channels, kernel_size, False, 2, *options)


class Conv3D(_Forward):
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
        data_format: str = "NCDHW",
    ) -> None:
        options = stride, padding, padding_mode, 0, dilation, groups, weight_attr, bias_attr, data_format
        super().__init__(in_channels, out_channels, kernel_size, False, 3, *options)


class Conv1DTranspose(_Transposed):
    _function = staticmethod(F.conv1d_transpose)

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntOrInts,
        stride: IntOrInts = 1,
        padding: PaddingLike = 0,
        output_padding: IntOrInts = 0,
        groups: int = 1,
        dilation: IntOrInts = 1,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCL",
    ) -> None:
        options = stride, padding, "zeros", output_padding, dilation, groups, weight_attr, bias_attr, data_format
        super().__init__(in_channels, out_channels, kernel_size, True, 1, *options)


class Conv2DTranspose(_Transposed):
    _function = staticmethod(F.conv2d_transpose)

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntOrInts,
        stride: IntOrInts = 1,
        padding: PaddingLike = 0,
        output_padding: IntOrInts = 0,
        dilation: IntOrInts = 1,
        groups: int = 1,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
    ) -> None:
        options = stride, padding, "zeros", output_padding, dilation, groups, weight_attr, bias_attr, data_format
        super().__init__(in_channels, out_channels, kernel_size, True, 2, *options)


class Conv3DTranspose(_Transposed):
    _function = staticmethod(F.conv3d_transpose)

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntOrInts,
        stride: IntOrInts = 1,
        padding: PaddingLike = 0,
        output_padding: IntOrInts = 0,
        dilation: IntOrInts = 1,
        groups: int = 1,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCDHW",
    ) -> None:
        options = stride, padding, "zeros", output_padding, dilation, groups, weight_attr, bias_attr, data_format
        super().__init__(in_channels, out_channels, kernel_size, True, 3, *options)
