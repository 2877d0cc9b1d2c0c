"""Convolutions. A 1-D convolution runs as a 2-D one over an image of height 1."""

from typing import Any

from oarlock.eager import composites
from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import choice, per_axis, positive_per_axis, window_attrs
from oarlock.ir.aliases import IntOrInts, PaddingLike, ShapeOrTensor
from oarlock.ir.variable import Variable
from oarlock.paddle.nn._steps import FORMATS, Name, is_channels_last, output_prefix, require_rank, squeeze, unsqueeze

__all__ = ["conv1d", "conv1d_transpose", "conv2d", "conv2d_transpose", "conv3d", "conv3d_transpose"]


def operator_sizes(argument: str, value: IntOrInts | ShapeOrTensor, spatial: int, height: int = 1) -> list[Any]:
    """Expands an argument to one number for each spatial axis of the operator, adding `height` in the 1-D case."""
    if isinstance(value, Variable):
        count = value.shape[0] if value.shape else 1
        value = [value] * spatial if count == 1 else [value[at : at + 1] for at in range(count)]
    return [height] * (spatial == 1) + per_axis(argument, value, spatial)


def operator_window_attrs(padding: Any, stride: IntOrInts, spatial: int, data_format: str) -> dict[str, Any]:
    last = is_channels_last(data_format, spatial)
    if spatial == 1 and not isinstance(padding, str):
        amounts = list(padding) if isinstance(padding, (list, tuple)) else [padding]
        if len(amounts) == 3 and isinstance(amounts[0], (list, tuple)):
            padding = [*amounts[: 2 - last], [0, 0], *amounts[2 - last :]]
        else:
            padding = [0, 0, *per_axis("padding", amounts * 2 if len(amounts) == 1 else amounts, 2)]
    return window_attrs(
        padding, operator_sizes("stride", stride, spatial), max(spatial, 2), FORMATS[max(spatial, 2)][last]
    )


def _update_padding_nd(padding: PaddingLike, channel_last: bool, num_dims: int) -> tuple[list[int], str]:
    """Returns an operator's `paddings` and `padding_algorithm`."""
    attrs = operator_window_attrs(padding, 1, num_dims, FORMATS[num_dims][channel_last])
    amounts = list(attrs["paddings"])
    return amounts[len(amounts) // 2 :] if num_dims == 1 else amounts, attrs.get("padding_algorithm", "EXPLICIT")


def _conv_nd(
    x: Variable,
    weight: Variable,
    bias: Variable | None = None,
    stride: IntOrInts = 1,
    padding: IntOrInts = 0,
    padding_algorithm: str | None = None,
    dilation: IntOrInts = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    channel_dim: int = 1,
    op_type: str = "conv2d",
    use_cudnn: bool = True,
    use_mkldnn: bool = False,
    name: Name = None,
) -> Variable:
    """Convolves with arguments in the operator's own form. `channel_dim` only repeats what `data_format` says."""
    spatial = 3 if op_type == "conv3d" else 2
    require_rank(f"conv{spatial}d", x, spatial + 2)
    attrs = {
        "strides": per_axis("stride", stride, spatial),
        "paddings": [padding] * spatial if isinstance(padding, int) else padding,
        "padding_algorithm": padding_algorithm or "EXPLICIT",
        "dilations": per_axis("dilation", dilation, spatial),
        "groups": groups,
        "data_format": choice("data_format", data_format, *FORMATS[spatial]),
    }
    return composites.conv_bias(op_type, x, weight, bias, attrs, output_prefix(op_type, name))


def _convolve(
    spatial: int,
    x: Variable,
    weight: Variable,
    bias: Variable | None,
    stride: IntOrInts,
    padding: PaddingLike,
    dilation: IntOrInts,
    groups: int,
    data_format: str,
    name: Name,
    output_attrs: dict[str, object] | None = None,
) -> Variable:
    kind = "" if output_attrs is None else "_transpose"
    require_rank(f"conv{spatial}d{kind}", x, spatial + 2)
    if groups < 1:
        raise ArgumentError(f"groups must be positive, but got {groups}")
    attrs = operator_window_attrs(padding, stride, spatial, data_format) | (output_attrs or {})
    attrs.update(
        groups=groups, dilations=operator_sizes("dilation", positive_per_axis("dilation", dilation, spatial), spatial)
    )
    last, op_type = data_format[-1] == "C", f"conv{max(spatial, 2)}d{kind}"
    if op_type == "conv2d" and groups > 1 and weight.spec.shape[1] == 1:
        op_type = "depthwise_conv2d"
    if spatial == 1:
        x, weight = unsqueeze(x, 2 - last), unsqueeze(weight, 2)
    out = composites.conv_bias(op_type, x, weight, bias, attrs, output_prefix(op_type, name))
    return squeeze(out, 2 - last) if spatial == 1 else out


def _output_attrs(spatial: int, output_padding: IntOrInts, output_size: IntOrInts | None) -> dict[str, object]:
    extra = operator_sizes("output_padding", output_padding, spatial, 0)
    if output_size is None:
        return {"output_padding": extra} if any(extra) else {}
    if any(extra):
        raise ArgumentError("give output_size or output_padding, not both")
    return {"output_size": operator_sizes("output_size", output_size, spatial)}


def conv1d(
    x: Variable,
    weight: Variable,
    bias: Variable | None = None,
    stride: IntOrInts = 1,
    padding: PaddingLike = 0,
    dilation: IntOrInts = 1,
    groups: int = 1,
    data_format: str = "NCL",
    name: Name = None,
) -> Variable:
    return _convolve(1, x, weight, bias, stride, padding, dilation, groups, data_format, name)


def conv2d(
    x: Variable,
    weight: Variable,
    bias: Variable | None = None,
    stride: IntOrInts = 1,
    padding: PaddingLike = 0,
    dilation: IntOrInts = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    name: Name = None,
) -> Variable:
    return _convolve(2, x, weight, bias, stride, padding, dilation, groups, data_format, name)


def conv3d(
    x: Variable,
    weight: Variable,
    bias: Variable | None = None,
    stride: IntOrInts = 1,
    padding: PaddingLike = 0,
    dilation: IntOrInts = 1,
    groups: int = 1,
    data_format: str = "NCDHW",
    name: Name = None,
) -> Variable:
    return _convolve(3, x, weight, bias, stride, padding, dilation, groups, data_format, name)


def conv1d_transpose(
    x: Variable,
    weight: Variable,
    bias: Variable | None = None,
    stride: IntOrInts = 1,
    padding: PaddingLike = 0,
    output_padding: IntOrInts = 0,
    groups: int = 1,
    dilation: IntOrInts = 1,
    output_size: IntOrInts | None = None,
    data_format: str = "NCL",
    name: Name = None,
) -> Variable:
    output_attrs = _output_attrs(1, output_padding, output_size)
    return _convolve(1, x, weight, bias, stride, padding, dilation, groups, data_format, name, output_attrs)


def conv2d_transpose(
    x: Variable,
    weight: Variable,
    bias: Variable | None = None,
    stride: IntOrInts = 1,
    padding: PaddingLike = 0,
    output_padding: IntOrInts = 0,
    dilation: IntOrInts = 1,
    groups: int = 1,
    output_size: IntOrInts | None = None,
    data_format: str = "NCHW",
    name: Name = None,
) -> Variable:
    output_attrs = _output_attrs(2, output_padding, output_size)
    return _convolve(2, x, weight, bias, stride, padding, dilation, groups, data_format, name, output_attrs)


def conv3d_transpose(
    x: Variable,
    weight: Variable,
    bias: Variable | None = None,
    stride: IntOrInts = 1,
    padding: PaddingLike = 0,
    output_padding: IntOrInts = 0,
    groups: int = 1,
    dilation: IntOrInts = 1,
    output_size: IntOrInts | None = None,
    data_format: str = "NCDHW",
    name: Name = None,
) -> Variable:
    output_attrs = _output_attrs(3, output_padding, output_size)
    return _convolve(3, x, weight, bias, stride, padding, dilation, groups, data_format, name, output_attrs)
