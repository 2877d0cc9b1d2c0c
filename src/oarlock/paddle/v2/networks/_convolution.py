"""Stacks of convolution and pooling, over images and over sequences."""

import functools
from collections.abc import Sequence
from typing import Any

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.aliases import FloatOrFloats, IntOrInts, OneOrMany
from oarlock.paddle.v2 import layer
from oarlock.paddle.v2._aliases import Activation, BiasAttr
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerOutput
from oarlock.paddle.v2.activation import Linear, Relu, Softmax
from oarlock.paddle.v2.attr import Extra, ExtraAttr, ParamAttr
from oarlock.paddle.v2.pooling import BasePool

__all__ = [
    "img_conv_bn_pool", "img_conv_group", "img_separable_conv", "sequence_conv_pool", "simple_img_conv_pool",
    "small_vgg", "text_conv_pool", "vgg_16_network",
]  # fmt: skip


def simple_img_conv_pool(
    input: LayerOutput,
    filter_size: IntOrInts,
    num_filters: int,
    pool_size: int,
    name: str | None = None,
    pool_type: BasePool | None = None,
    act: Activation | None = None,
    groups: int = 1,
    conv_stride: IntOrInts = 1,
    conv_padding: IntOrInts = 0,
    bias_attr: BiasAttr = None,
    num_channel: int | None = None,
    param_attr: ParamAttr | None = None,
    shared_bias: bool = True,
    conv_layer_attr: ExtraAttr | None = None,
    pool_stride: int = 1,
    pool_padding: int = 0,
    pool_layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """A convolution followed by pooling."""
    name = name_for(name, "conv_pool")
    conv = layer.img_conv(
        *(input, filter_size, num_filters, f"{name}_conv", num_channel, act, groups, conv_stride, conv_padding),
        bias_attr=bias_attr,
        param_attr=param_attr,
        shared_biases=shared_bias,
        layer_attr=conv_layer_attr,
    )
    return layer.img_pool(conv, pool_size, f"{name}_pool", None, pool_type, pool_stride, pool_padding, pool_layer_attr)


def img_conv_bn_pool(
    input: LayerOutput,
    filter_size: IntOrInts,
    num_filters: int,
    pool_size: int,
    name: str | None = None,
    pool_type: BasePool | None = None,
    act: Activation | None = None,
    groups: int = 1,
    conv_stride: IntOrInts = 1,
    conv_padding: IntOrInts = 0,
    conv_bias_attr: BiasAttr = None,
    num_channel: int | None = None,
    conv_param_attr: ParamAttr | None = None,
    shared_bias: bool = True,
    conv_layer_attr: ExtraAttr | None = None,
    bn_param_attr: ParamAttr | None = None,
    bn_bias_attr: BiasAttr = None,
    bn_layer_attr: ExtraAttr | None = None,
    pool_stride: int = 1,
    pool_padding: int = 0,
    pool_layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """A convolution, batch normalization and pooling."""
    name = name_for(name, "conv_bn_pool")
    conv = layer.img_conv(
        *(input, filter_size, num_filters, f"{name}_conv", num_channel, Linear(), groups, conv_stride, conv_padding),
        bias_attr=conv_bias_attr,
        param_attr=conv_param_attr,
        shared_biases=shared_bias,
        layer_attr=conv_layer_attr,
    )
    x = layer.batch_norm(
        conv, act, f"{name}_bn", bias_attr=bn_bias_attr, param_attr=bn_param_attr, layer_attr=bn_layer_attr
    )
    return layer.img_pool(x, pool_size, f"{name}_pool", None, pool_type, pool_stride, pool_padding, pool_layer_attr)


def _for_each(count: int, what: str, given: Any) -> Sequence[Any]:
    if not hasattr(given, "__len__"):
        return [given] * count
    if len(given) < count:
        raise ArgumentError(f"there are {count} convolutions, but {what} is a list of {len(given)}")
    return given


def img_conv_group(
    input: LayerOutput,
    conv_num_filter: Sequence[int],
    pool_size: int,
    num_channels: int | None = None,
    conv_padding: OneOrMany[IntOrInts] = 1,
    conv_filter_size: OneOrMany[IntOrInts] = 3,
    conv_act: OneOrMany[Activation | None] = None,
    conv_with_batchnorm: OneOrMany[bool] = False,
    conv_batchnorm_drop_rate: FloatOrFloats = 0,
    pool_stride: int = 1,
    pool_type: BasePool | None = None,
    param_attr: ParamAttr | None = None,
) -> LayerOutput:
    """Several convolutions, each optionally with batch normalization and dropout, followed by one pooling."""
    if not isinstance(conv_num_filter, (list, tuple)):
        raise ArgumentTypeError(f"conv_num_filter must be a list, but got {conv_num_filter!r}")
    given = {
        "conv_filter_size": conv_filter_size,
        "conv_padding": conv_padding,
        "conv_act": conv_act,
        "conv_with_batchnorm": conv_with_batchnorm,
        "conv_batchnorm_drop_rate": conv_batchnorm_drop_rate,
    }
    x, options = input, [_for_each(len(conv_num_filter), *each) for each in given.items()]
    for filters, size, padding, act, normalized, drop_rate in zip(conv_num_filter, *options):
        own_act = Linear() if normalized else act
        x = layer.img_conv(x, size, filters, None, num_channels, own_act, padding=padding, param_attr=param_attr)
        if normalized:
            x = layer.batch_norm(x, act, layer_attr=Extra(drop_rate=drop_rate) if abs(drop_rate) >= 1e-5 else None)
        num_channels = None
    return layer.img_pool(x, pool_size, pool_type=pool_type, stride=pool_stride)


def small_vgg(input_image: LayerOutput, num_channels: int, num_classes: int) -> LayerOutput:
    """A VGG classifier with ten convolutions and batch normalization."""
    x = input_image
    for filters, rates in (64, [0.3, 0]), (128, [0.4, 0]), (256, [0.4, 0.4, 0]), (512, [0.4, 0.4, 0]):
        channels, stack = num_channels if x is input_image else None, [filters] * len(rates)
        x = img_conv_group(
            x, stack, 2, channels, conv_with_batchnorm=True, conv_batchnorm_drop_rate=rates, pool_stride=2
        )
    x = layer.dropout(layer.img_pool(x, 2, stride=2), 0.5)
    x = layer.batch_norm(layer.fc(x, 512, Linear(), layer_attr=Extra(drop_rate=0.5)))
    return layer.fc(x, num_classes, Softmax())


def vgg_16_network(input_image: LayerOutput, num_channels: int, num_classes: int = 1000) -> LayerOutput:
    """The VGG-16 classifier."""
    x = input_image
    for stack in [64] * 2, [128] * 2, [256] * 3, [512] * 3, [512] * 3:
        x = img_conv_group(x, stack, 2, num_channels if x is input_image else None, pool_stride=2)
    for _ in range(2):
        x = layer.fc(x, 4096, Relu(), layer_attr=Extra(drop_rate=0.5))
    return layer.fc(x, num_classes, Softmax())


def img_separable_conv(
    input: LayerOutput,
    num_channels: int,
    num_out_channels: int,
    filter_size: IntOrInts,
    stride: IntOrInts = 1,
    padding: IntOrInts = 0,
    depth_multiplier: int = 1,
    act: Activation | None = None,
    bias_attr: BiasAttr = None,
    param_attr: ParamAttr | None = None,
    shared_bias: bool = True,
    layer_type: str = "exconv",
    name: str | None = None,
) -> LayerOutput:
    """A depthwise convolution followed by a 1 x 1 convolution."""
    name, filters = name_for(name, "separable_conv"), num_channels * depth_multiplier
    conv = functools.partial(layer.img_conv, bias_attr=bias_attr, param_attr=param_attr, shared_biases=shared_bias)
    depthwise = conv(
        *(input, filter_size, filters, f"{name}_depthwise_conv", num_channels, Linear(), num_channels, stride, padding),
        layer_type=layer_type,
    )
    return conv(depthwise, 1, num_out_channels, f"{name}_pointwise_conv", act=act)


def sequence_conv_pool(
    input: LayerOutput,
    context_len: int,
    hidden_size: int,
    name: str | None = None,
    context_start: int | None = None,
    pool_type: BasePool | None = None,
    context_proj_layer_name: str | None = None,
    context_proj_param_attr: ParamAttr | bool | None = False,
    fc_layer_name: str | None = None,
    fc_param_attr: ParamAttr | None = None,
    fc_bias_attr: BiasAttr = None,
    fc_act: Activation | None = None,
    pool_bias_attr: BiasAttr = None,
    fc_attr: ExtraAttr | None = None,
    context_attr: ExtraAttr | None = None,
    pool_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """A convolution over windows of `context_len` steps, followed by pooling over the sequence."""
    name = name_for(name, "sequence_conv_pooling")
    context = layer.context_projection(input, context_len, context_start, context_proj_param_attr)
    windows = layer.mixed(input=context, name=context_proj_layer_name or f"{name}_conv_proj", layer_attr=context_attr)
    hidden_name = fc_layer_name or f"{name}_conv_fc"
    hidden = layer.fc(windows, hidden_size, fc_act, hidden_name, fc_param_attr, fc_bias_attr, fc_attr)
    return layer.pooling(hidden, pool_type, name, pool_bias_attr, layer_attr=pool_attr)


text_conv_pool = sequence_conv_pool
