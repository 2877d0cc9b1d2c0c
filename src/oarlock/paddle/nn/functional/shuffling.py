"""Moves values between the channels and the pixels of images."""

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import choice
from oarlock.ir.aliases import IntOrTensor
from oarlock.ir.variable import Variable
from oarlock.paddle.nn._steps import Name, is_channels_last, require_rank, reshape, size_of, transpose, unary

__all__ = ["channel_shuffle", "pixel_shuffle", "pixel_unshuffle"]


def _part_size(x: Variable, axis: int, parts: int) -> IntOrTensor:
    if parts < 1 or (x.shape[axis] > 0 and x.shape[axis] % parts):
        raise ArgumentError(f"axis {axis} of '{x.name}', which is {x.spec}, cannot be split into {parts} parts")
    return size_of(x, axis) // parts


def _channels_first(function: str, x: Variable, data_format: str) -> Variable:
    require_rank(function, x, 4)
    return transpose(x, 0, 3, 1, 2) if is_channels_last(data_format, 2) else x


def _to_format(x: Variable, data_format: str) -> Variable:
    return transpose(x, 0, 2, 3, 1) if data_format == "NHWC" else x


def pixel_shuffle(x: Variable, upscale_factor: int, data_format: str = "NCHW", name: Name = None) -> Variable:
    choice("data_format", data_format, "NCHW", "NHWC")
    return unary("pixel_shuffle", x, name, upscale_factor=upscale_factor, data_format=data_format)


def pixel_unshuffle(x: Variable, downscale_factor: int, data_format: str = "NCHW", name: Name = None) -> Variable:
    x, factor = _channels_first("pixel_unshuffle", x, data_format), downscale_factor
    height, width = _part_size(x, 2, factor), _part_size(x, 3, factor)
    blocks = transpose(reshape(x, [0, 0, height, factor, width, factor]), 0, 1, 3, 5, 2, 4)
    return _to_format(reshape(blocks, [0, size_of(x, 1) * factor**2, height, width]), data_format)


def channel_shuffle(x: Variable, groups: int, data_format: str = "NCHW", name: Name = None) -> Variable:
    x = _channels_first("channel_shuffle", x, data_format)
    mixed = transpose(reshape(x, [0, groups, _part_size(x, 1, groups), -1]), 0, 2, 1, 3)
    return _to_format(reshape(mixed, [0, *(size_of(x, axis) for axis in (1, 2, 3))]), data_format)
