"""Functions that move values among the channels and the pixels of images."""

from oarlock.frontend.layers.common import choice
from oarlock.ir.variable import Variable
from oarlock.paddle.nn._steps import FORMATS, Name, unary


def pixel_shuffle(x: Variable, upscale_factor: int, data_format: str = "NCHW", name: Name = None) -> Variable:
    choice("data_format", data_format, *FORMATS[2])
    return unary("pixel_shuffle", x, name, upscale_factor=upscale_factor, data_format=data_format)


def pixel_unshuffle(x: Variable, downscale_factor: int, data_format: str = "NCHW", name: Name = None) -> Variable:
    choice("data_format", data_format, *FORMATS[2])
    return unary("pixel_unshuffle", x, name, downscale_factor=downscale_factor, data_format=data_format)


def channel_shuffle(x: Variable, groups: int, data_format: str = "NCHW", name: Name = None) -> Variable:
    choice("data_format", data_format, *FORMATS[2])
    return unary("channel_shuffle", x, name, groups=groups, data_format=data_format)
