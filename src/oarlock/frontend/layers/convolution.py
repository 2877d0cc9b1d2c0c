"""Convolution layers. `use_cudnn` changes no result, but it does choose the operator's type and so the names."""

import math
from collections.abc import Callable
from typing import Any

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import (
    Create,
    channel_count,
    channels_of,
    named,
    per_axis,
    positive_per_axis,
    window_attrs,
)
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.frontend.parameters.initializers import Normal
from oarlock.ir.variable import Variable

__all__ = ["conv2d", "conv2d_transpose", "conv3d", "conv3d_transpose", "tree_conv"]


def _channels(op_type: str, x: Variable, rank: int, data_format: str) -> int:
    return channel_count(LayerHelper(op_type, input=x, name=op_type), data_format, rank + 2)


def _share(count: int, groups: int, noun: str) -> int:
    if groups <= 0 or count % groups:
        raise ArgumentError(f"{count} {noun} cannot be split into {groups} groups")
    return count // groups


def conv_attrs(rank: int, stride: Any, padding: Any, dilation: Any, groups: int | None, layout: str) -> dict[str, Any]:
    attrs = window_attrs(padding, stride, rank, layout)
    return {**attrs, "dilations": positive_per_axis("dilation", dilation, rank), "groups": groups or 1}


def conv_type(rank: int, channels: int, filters: int, groups: int | None, use_cudnn: bool) -> str:
    depthwise = rank == 2 and channels == groups and filters % channels == 0 and not use_cudnn
    return "depthwise_conv2d" if depthwise else f"conv{rank}d"


def transposed_type(rank: int, channels: int, filters: int, groups: int | None, use_cudnn: bool) -> str:
    depthwise = rank == 2 and channels == groups == filters and not use_cudnn
    return f"{'depthwise_' * depthwise}conv{rank}d_transpose"


def conv_filters(
    create: Create, attr: Any, channels: int, filters: int, window: list[int], groups: int, dtype: Any
) -> Any:
    shape = [filters, _share(channels, groups, "channels"), *window]
    return create(attr, shape, dtype, default_initializer=Normal(0.0, math.sqrt(2 / (channels * math.prod(window)))))


def transposed_filters(
    create: Create, attr: Any, channels: int, filters: int, window: list[int], groups: int, dtype: Any
) -> Any:
    return create(attr, [channels, _share(filters, groups, "filters"), *window], dtype)


def _finish(helper: LayerHelper, x: Variable, weight: Variable, attrs: dict[str, Any]) -> Variable:
    out = helper.call(helper.layer_type, {"Input": x, "Filter": weight}, attrs)
    axis = len(out.shape) - 1 if attrs["data_format"][-1] == "C" else 1
    return helper.append_activation(helper.append_bias_op(out, axis, axis + 1))


def _convolution(rank: int, default_format: str) -> Callable[..., Variable]:
    def conv(
        input: Variable,
        num_filters: int,
        filter_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int | None = None,
        param_attr: Any = None,
        bias_attr: Any = None,
        use_cudnn: bool = True,
        act: str | None = None,
        name: str | None = None,
        data_format: str = default_format,
    ) -> Variable:
        """act(conv(input, w) + b). The filters start normal, with variance 2 / (channels * window size)."""
        attrs = conv_attrs(rank, stride, padding, dilation, groups, data_format)
        channels = _channels(f"conv{rank}d", input, rank, data_format)
        window = positive_per_axis("filter_size", filter_size, rank)
        op_type = conv_type(rank, channels, num_filters, groups, use_cudnn)
        helper = LayerHelper(op_type, bias_attr=bias_attr, act=act, name=name)
        weight = conv_filters(
            helper.create_parameter, param_attr, channels, num_filters, window, groups or 1, input.dtype
        )
        return _finish(helper, input, weight, attrs)

    return named(f"conv{rank}d", conv)


def _transposed(rank: int, default_format: str) -> Callable[..., Variable]:
    def conv_transpose(
        input: Variable,
        num_filters: int,
        output_size: Any = None,
        filter_size: Any = None,
        padding: Any = 0,
        stride: Any = 1,
        dilation: Any = 1,
        groups: int | None = None,
        param_attr: Any = None,
        bias_attr: Any = None,
        use_cudnn: bool = True,
        act: str | None = None,
        name: str | None = None,
        data_format: str = default_format,
    ) -> Variable:
        """The transpose of a convolution. Without `filter_size`, the filters are sized to give `output_size`."""
        attrs = conv_attrs(rank, stride, padding, dilation, groups, data_format)
        attrs["output_size"] = [] if output_size is None else per_axis("output_size", output_size, rank)
        channels = _channels(f"conv{rank}d_transpose", input, rank, data_format)
        window = positive_per_axis(
            "filter_size", fitting_window(input, attrs) if filter_size is None else filter_size, rank
        )
        op_type = transposed_type(rank, channels, num_filters, groups, use_cudnn)
        helper = LayerHelper(op_type, bias_attr=bias_attr, act=act, name=name)
        weight = transposed_filters(
            helper.create_parameter, param_attr, channels, num_filters, window, groups or 1, input.dtype
        )
        # The operator knows only the two-dimensional spellings.
        attrs["data_format"] = data_format.replace("D", "")
        return _finish(helper, input, weight, attrs)

    return named(f"conv{rank}d_transpose", conv_transpose)


def fitting_window(x: Variable, attrs: dict[str, Any]) -> list[int]:
    sizes, pads = x.shape[1:-1] if attrs["data_format"][-1] == "C" else x.shape[2:], attrs["paddings"]
    if not attrs["output_size"] or min(sizes) < 0:
        raise ArgumentError("a transposed convolution needs filter_size, or output_size and an input of known size")
    totals = [2 * pad for pad in pads] if len(pads) == len(sizes) else map(sum, zip(pads[::2], pads[1::2]))
    axes = zip(attrs["output_size"], sizes, attrs["strides"], totals, attrs["dilations"])
    return [(goal - (size - 1) * stride + pad - 1) // dilation + 1 for goal, size, stride, pad, dilation in axes]


conv2d = _convolution(2, "NCHW")
conv3d = _convolution(3, "NCDHW")
conv2d_transpose = _transposed(2, "NCHW")
conv3d_transpose = _transposed(3, "NCDHW")


def tree_conv(
    nodes_vector: Variable,
    edge_set: Variable,
    output_size: int,
    num_filters: int = 1,
    max_depth: int = 2,
    act: str | None = "tanh",
    param_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
) -> Variable:
    """Nodes [trees, n, features] give [trees, n, output_size, num_filters].

    Each edge is a parent and a child, numbered from 1. Zeros pad the list.
    """
    helper = LayerHelper("tree_conv", bias_attr=bias_attr, name=name)
    nodes = helper.one_variable(nodes_vector, "nodes_vector")
    shape = [channels_of(nodes, "tree_conv", "NLC", 3), 3, output_size, num_filters]
    inputs = {
        "NodesVector": nodes,
        "EdgeSet": edge_set,
        "Filter": helper.create_parameter(param_attr, shape, nodes.dtype),
    }
    return helper.finish(helper.append_bias_op(helper.call("tree_conv", inputs, {"max_depth": max_depth})), act)
