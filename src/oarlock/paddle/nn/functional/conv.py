"""Convolutions. One in a single dimension is one in two, over an image of height 1."""

from typing import Any

from oarlock.eager import composites
from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import per_axis, positive_per_axis, window_attrs
from oarlock.ir.variable import Variable
from oarlock.paddle.nn._steps import FORMATS, Name, is_channels_last, key_for, require_rank, squeeze, unsqueeze

__all__ = ["conv1d", "conv1d_transpose", "conv2d", "conv2d_transpose", "conv3d", "conv3d_transpose"]


def lifted(argument: str, value: Any, spatial: int, height: int = 1) -> list[Any]:
    """One number for each axis of the operator."""
    return [height] * (spatial == 1) + per_axis(argument, value, spatial)


def lifted_windows(padding: Any, stride: Any, spatial: int, data_format: str) -> dict[str, Any]:
    last = is_channels_last(data_format, spatial)
    if spatial == 1 and not isinstance(padding, str):
        amounts = list(padding) if isinstance(padding, (list, tuple)) else [padding]
        if len(amounts) == 3 and isinstance(amounts[0], (list, tuple)):
            padding = [*amounts[: 2 - last], [0, 0], *amounts[2 - last :]]
        else:
            padding = [0, 0, *per_axis("padding", amounts * 2 if len(amounts) == 1 else amounts, 2)]
    return window_attrs(padding, lifted("stride", stride, spatial), max(spatial, 2), FORMATS[max(spatial, 2)][last])


def _convolve(
    spatial: int,
    x: Variable,
    weight: Variable,
    bias: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
    data_format: str,
    name: Name,
    growth: dict[str, Any] | None = None,
) -> Variable:
    kind = "" if growth is None else "_transpose"
    require_rank(f"conv{spatial}d{kind}", x, spatial + 2)
    if groups < 1:
        raise ArgumentError(f"groups must be positive, but got {groups}")
    attrs = lifted_windows(padding, stride, spatial, data_format) | (growth or {})
    attrs.update(groups=groups, dilations=lifted("dilation", positive_per_axis("dilation", dilation, spatial), spatial))
    last, op_type = data_format[-1] == "C", f"conv{max(spatial, 2)}d{kind}"
    if op_type == "conv2d" and groups > 1 and weight.spec.shape[1] == 1:
        op_type = "depthwise_conv2d"
    if spatial == 1:
        x, weight = unsqueeze(x, 2 - last), unsqueeze(weight, 2)
    out = composites.conv_bias(op_type, x, weight, bias, attrs, key_for(op_type, name))
    return squeeze(out, 2 - last) if spatial == 1 else out


def _growth(spatial: int, output_padding: Any, output_size: Any) -> dict[str, Any]:
    extra = lifted("output_padding", output_padding, spatial, 0)
    if output_size is None:
        return {"output_padding": extra} if any(extra) else {}
    if any(extra):
        raise ArgumentError("give output_size or output_padding, not both")
    return {"output_size": lifted("output_size", output_size, spatial)}


def conv1d(
    x: Variable,
    weight: Variable,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NCL",
    name: Name = None,
) -> Variable:
    return _convolve(1, x, weight, bias, stride, padding, dilation, groups, data_format, name)


def conv2d(
    x: Variable,
    weight: Variable,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    name: Name = None,
) -> Variable:
    return _convolve(2, x, weight, bias, stride, padding, dilation, groups, data_format, name)


def conv3d(
    x: Variable,
    weight: Variable,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NCDHW",
    name: Name = None,
) -> Variable:
    return _convolve(3, x, weight, bias, stride, padding, dilation, groups, data_format, name)


def conv1d_transpose(
    x: Variable,
    weight: Variable,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
    output_size: Any = None,
    data_format: str = "NCL",
    name: Name = None,
) -> Variable:
    growth = _growth(1, output_padding, output_size)
    return _convolve(1, x, weight, bias, stride, padding, dilation, groups, data_format, name, growth)


def conv2d_transpose(
    x: Variable,
    weight: Variable,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    output_size: Any = None,
    data_format: str = "NCHW",
    name: Name = None,
) -> Variable:
    growth = _growth(2, output_padding, output_size)
    return _convolve(2, x, weight, bias, stride, padding, dilation, groups, data_format, name, growth)


def conv3d_transpose(
    x: Variable,
    weight: Variable,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
    output_size: Any = None,
    data_format: str = "NCDHW",
    name: Name = None,
) -> Variable:
    growth = _growth(3, output_padding, output_size)
    return _convolve(3, x, weight, bias, stride, padding, dilation, groups, data_format, name, growth)
