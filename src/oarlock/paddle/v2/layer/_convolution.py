"""Convolutions of images."""

import math
from typing import Any, NamedTuple

from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import DROPOUT, Draft, LayerOutput
from oarlock.paddle.v2._lowering import variable_of
from oarlock.paddle.v2._weight import Weight
from oarlock.paddle.v2.activation import Relu
from oarlock.paddle.v2.attr import Param
from oarlock.paddle.v2.layer._arguments import positive
from oarlock.paddle.v2.layer._frames import Frame, by_axis, frame_of, window_counts

__all__ = ["img_conv"]


class _Convolution(NamedTuple):
    source: Frame
    filters: int
    window: list[int]
    strides: list[int]
    paddings: list[int]
    dilations: list[int]
    groups: int
    trans: bool

    def result(self) -> Frame:
        channels, filters = self.source.channels, positive("num_filters", self.filters)
        if channels % positive("groups", self.groups) or filters % self.groups:
            raise ArgumentError(f"{self.groups} groups do not divide {channels} channels and {filters} filters")
        spans = [(k - 1) * dilation + 1 for k, dilation in zip(self.window, self.dilations)]
        if not self.trans:
            return Frame(filters, window_counts(self.source, spans, self.strides, self.paddings))
        extent = [(n - 1) * s + k - 2 * p for n, k, s, p in zip(self.source.extent, spans, self.strides, self.paddings)]
        if min(extent) < 1:
            raise ArgumentError(f"a padding of {self.paddings} leaves nothing of the result")
        return Frame(filters, extent)

    @property
    def filter_shape(self) -> list[int]:
        whole, split = (self.source.channels, self.filters) if self.trans else (self.filters, self.source.channels)
        return [int(whole), int(split // self.groups), *self.window]

    def with_deviation(self, attr: Any) -> Any:
        """As in v2, it is written into the Param, so one that is used again keeps the first layer's."""
        attr = Param() if attr is None else attr
        if isinstance(attr, Param) and attr.attr.get("initial_smart"):
            deviation = math.sqrt(2 / (self.window[-1] ** 2 * self.source.channels))
            attr.attr |= Param(initial_mean=0.0, initial_std=deviation).attr | {"initial_smart": False}
        return attr

    def weight(self, draft: Draft, position: int, attr: Any) -> Weight:
        return draft.weight(position, self.with_deviation(attr), [], self.filter_shape)

    def __call__(self, image: Variable, filters: Variable) -> Variable:
        op_type = f"conv{len(self.window)}d" + "_transpose" * bool(self.trans)
        attrs = {name: getattr(self, name) for name in ("strides", "paddings", "dilations")}
        return call(op_type, {"Input": image, "Filter": filters}, attrs | {"groups": int(self.groups)})

    def layer(
        self, kind: str, name: str, input: LayerOutput, act: Any, param: Any, bias: Any, shared: bool, layer_attr: Any
    ) -> LayerOutput:
        result = self.result()
        draft = result.draft(kind, name, input, act or Relu(), layer_attr, DROPOUT)
        weight = self.weight(draft, 0, param)
        draft.bias(bias, on=True, dims=[result.channels if shared else result.size, 1])
        return draft.computed_by(lambda x: self(self.source.of(x), variable_of(weight)))


def img_conv(
    input: LayerOutput,
    filter_size: Any,
    num_filters: int,
    name: str | None = None,
    num_channels: int | None = None,
    act: Any = None,
    groups: int = 1,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    bias_attr: Any = None,
    param_attr: Any = None,
    shared_biases: bool = True,
    layer_attr: Any = None,
    filter_size_y: int | None = None,
    stride_y: int | None = None,
    padding_y: int | None = None,
    dilation_y: int | None = None,
    trans: bool = False,
    layer_type: str | None = None,
) -> LayerOutput:
    """Pairs are (width, height). `layer_type` chose among kernels that compute the same."""
    kinds = ("exconvt", "cudnn_convt") if trans else ("exconv", "cudnn_conv")
    if layer_type and layer_type not in kinds:
        raise ArgumentError(f"with trans={trans}, layer_type must be one of {kinds}, but got {layer_type!r}")
    window, strides = by_axis("filter_size", filter_size, filter_size_y), by_axis("stride", stride, stride_y)
    paddings, dilations = by_axis("padding", padding, padding_y, least=0), by_axis("dilation", dilation, dilation_y)
    conv = _Convolution(frame_of(input, num_channels), num_filters, window, strides, paddings, dilations, groups, trans)
    return conv.layer(kinds[0], name_for(name, "conv"), input, act, param_attr, bias_attr, shared_biases, layer_attr)
