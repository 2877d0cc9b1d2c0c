"""Convolutions and their transposes."""

from collections.abc import Sequence
from typing import Any

from oarlock.export.define import fixed, rule
from oarlock.export.rules.quant.quantize import for_integer_kernel
from oarlock.export.wires import Wire, emit
from oarlock.ops.windows import Padding, resolve_padding

Ints = Sequence[int]


def channels_first(x: Wire, data_format: str) -> Wire:
    return x.transpose(0, -1, *range(1, x.rank - 1)) if data_format[-1] == "C" else x


def restored(x: Wire, data_format: str) -> Wire:
    return x.transpose(0, *range(2, x.rank), 1) if data_format[-1] == "C" else x


def pads_of(padding: Padding) -> list[int]:
    """In ONNX's order: all that come before, and then all that come after."""
    return [amount for side in zip(*padding) for amount in side]


def padding_for(x: Wire, window: Ints, strides: Ints, paddings: Ints, algorithm: str) -> Padding:
    sizes = [fixed(x, axis, "SAME padding") if algorithm == "SAME" else 0 for axis in range(2, x.rank)]
    return resolve_padding(sizes, window, strides, paddings, algorithm)


def _window(weight: Wire) -> list[int]:
    return [fixed(weight, axis, "its filter") for axis in range(2, weight.rank)]


@rule("conv2d conv3d")
def conv(
    x: Wire,
    weight: Wire,
    *,
    strides: Ints,
    paddings: Ints,
    dilations: Ints,
    groups: int,
    padding_algorithm: str,
    data_format: str,
) -> Wire:
    x, attrs = channels_first(x, data_format), dict[str, Any](auto_pad="SAME_UPPER")
    if padding_algorithm != "SAME":
        padding = padding_for(x, _window(weight), strides, paddings, padding_algorithm)
        attrs = {"pads": pads_of(padding), "dilations": dilations}
    weight = for_integer_kernel(x, weight, 0)
    return restored(
        emit("Conv", x, weight, kernel_shape=_window(weight), strides=strides, group=groups, **attrs), data_format
    )


@rule("conv2d_transpose conv3d_transpose")
def conv_transpose(
    x: Wire,
    weight: Wire,
    *,
    output_size: Ints,
    output_padding: Ints,
    strides: Ints,
    paddings: Ints,
    dilations: Ints,
    groups: int,
    padding_algorithm: str,
    data_format: str,
) -> Wire:
    x, window = channels_first(x, data_format), _window(weight)
    padding = padding_for(x, window, strides, paddings, padding_algorithm)
    dilations = [1] * len(window) if padding_algorithm == "SAME" else dilations
    if spare := fixed(weight, 0, "its filter") % groups:  # Paddle leaves out the channels that fill no group
        x, weight = x.slice(1, 0, -spare), weight.slice(0, 0, -spare)
    extra = list(output_padding) or [0] * len(window)
    for at, size in enumerate(output_size):
        least = (
            (fixed(x, at + 2, "output_size") - 1) * strides[at]
            - sum(padding[at])
            + dilations[at] * (window[at] - 1)
            + 1
        )
        extra[at] = size - least
    attrs = {"strides": strides, "pads": pads_of(padding), "dilations": dilations, "output_padding": extra}
    return restored(emit("ConvTranspose", x, weight, kernel_shape=window, group=groups, **attrs), data_format)
