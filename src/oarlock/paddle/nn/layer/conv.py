"""Convolutions as layers."""

import math
from collections.abc import Callable
from typing import Any

from oarlock.errors import ArgumentError
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.layers.common import choice, per_axis, positive_per_axis
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.ir.aliases import IntOrInts, PaddingLike
from oarlock.ir.variable import Variable
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.initializer import Normal

__all__ = ["Conv1D", "Conv1DTranspose", "Conv2D", "Conv2DTranspose", "Conv3D", "Conv3DTranspose"]


class _Convolution(Layer):
    _spatial: int

    def _store_options(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntOrInts,
        stride: IntOrInts,
        padding: PaddingLike,
        dilation: IntOrInts,
        groups: int,
        data_format: str,
    ) -> None:
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ArgumentError(f"{in_channels} and {out_channels} channels cannot be split into {groups} groups")
        self._in_channels, self._out_channels, self._groups = in_channels, out_channels, groups
        self._kernel_size = positive_per_axis("kernel_size", kernel_size, self._spatial)
        self._stride = positive_per_axis("stride", stride, self._spatial)
        self._dilation = positive_per_axis("dilation", dilation, self._spatial)
        self._padding, self._data_format = padding, data_format

    def _options(self) -> dict[str, Any]:
        return {
            "stride": self._stride,
            "padding": self._padding,
            "dilation": self._dilation,
            "groups": self._groups,
            "data_format": self._data_format,
        }

    def extra_repr(self) -> str:
        options = ", ".join(f"{name}={value}" for name, value in self._options().items())
        return f"{self._in_channels}, {self._out_channels}, kernel_size={self._kernel_size}, {options}"


class _Forward(_Convolution):
    def _create_parameters(self, padding_mode: str, weight_attr: ParamAttrLike, bias_attr: ParamAttrLike) -> None:
        self._padding_mode = choice("padding_mode", padding_mode, "zeros", "reflect", "replicate", "circular")
        shape = [self._out_channels, self._in_channels // self._groups, *self._kernel_size]
        initializer = Normal(0.0, math.sqrt(2 / (self._in_channels * math.prod(self._kernel_size))))
        self.weight = self.create_parameter(shape, weight_attr, default_initializer=initializer)
        self.bias = self.create_parameter([self._out_channels], bias_attr, is_bias=True)

    def forward(self, x: Variable) -> Variable:
        options = self._options()
        if self._padding_mode != "zeros":
            amounts = per_axis("padding", options.pop("padding"), self._spatial)
            x = F.pad(x, [each for each in amounts[::-1] for _ in range(2)], self._padding_mode, 0, self._data_format)
        return (F.conv1d, F.conv2d, F.conv3d)[self._spatial - 1](x, self.weight, self.bias, **options)


class _Transposed(_Convolution):
    def _create_parameters(
        self, output_padding: IntOrInts, weight_attr: ParamAttrLike, bias_attr: ParamAttrLike
    ) -> None:
        self.output_padding = output_padding
        shape = [self._in_channels, self._out_channels // self._groups, *self._kernel_size]
        self.weight = self.create_parameter(shape, weight_attr)
        self.bias = self.create_parameter([self._out_channels], bias_attr, is_bias=True)

    def forward(self, x: Variable, output_size: IntOrInts | None = None) -> Variable:
        output_attrs = {"output_padding": self.output_padding} if output_size is None else {"output_size": output_size}
        function: Callable[..., Variable] = (F.conv1d_transpose, F.conv2d_transpose, F.conv3d_transpose)[
            self._spatial - 1
        ]
        return function(x, self.weight, self.bias, **output_attrs, **self._options())


class Conv1D(_Forward):
    _spatial = 1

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
        super().__init__()
        self._store_options(in_channels, out_channels, kernel_size, stride, padding, dilation, groups, data_format)
        self._create_parameters(padding_mode, weight_attr, bias_attr)


class Conv2D(_Forward):
    _spatial = 2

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
        super().__init__()
        self._store_options(in_channels, out_channels, kernel_size, stride, padding, dilation, groups, data_format)
        self._create_parameters(padding_mode, weight_attr, bias_attr)


class Conv3D(_Forward):
    _spatial = 3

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
        super().__init__()
        self._store_options(in_channels, out_channels, kernel_size, stride, padding, dilation, groups, data_format)
        self._create_parameters(padding_mode, weight_attr, bias_attr)


class Conv1DTranspose(_Transposed):
    _spatial = 1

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
        super().__init__()
        self._store_options(in_channels, out_channels, kernel_size, stride, padding, dilation, groups, data_format)
        self._create_parameters(output_padding, weight_attr, bias_attr)


class Conv2DTranspose(_Transposed):
    _spatial = 2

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
        super().__init__()
        self._store_options(in_channels, out_channels, kernel_size, stride, padding, dilation, groups, data_format)
        self._create_parameters(output_padding, weight_attr, bias_attr)


class Conv3DTranspose(_Transposed):
    _spatial = 3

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
        super().__init__()
        self._store_options(in_channels, out_channels, kernel_size, stride, padding, dilation, groups, data_format)
        self._create_parameters(output_padding, weight_attr, bias_attr)
