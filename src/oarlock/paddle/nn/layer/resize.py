"""Resizing and rearranging as layers."""

from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer._functional import Functional

__all__ = [
    "ChannelShuffle",
    "MaxUnPool1D",
    "MaxUnPool2D",
    "PixelShuffle",
    "PixelUnshuffle",
    "Unfold",
    "Upsample",
    "UpsamplingBilinear2D",
    "UpsamplingNearest2D",
]  # fmt: skip

_OPTIONS = "size scale_factor data_format name"


class ChannelShuffle(Functional, function=F.channel_shuffle): ...


class PixelShuffle(Functional, function=F.pixel_shuffle): ...


class PixelUnshuffle(Functional, function=F.pixel_unshuffle): ...


class MaxUnPool1D(Functional, function=F.max_unpool1d, inputs=2): ...


class MaxUnPool2D(Functional, function=F.max_unpool2d, inputs=2): ...


class Unfold(Functional, function=F.unfold, options="kernel_sizes dilations paddings strides name"): ...


class Upsample(Functional, function=F.interpolate): ...


class UpsamplingBilinear2D(
    Functional, function=F.interpolate, options=_OPTIONS, mode="bilinear", align_corners=True
): ...


class UpsamplingNearest2D(Functional, function=F.interpolate, options=_OPTIONS): ...
