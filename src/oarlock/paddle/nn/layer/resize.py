"""Resizing and rearranging as layers."""

from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer._functional import layer_of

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

ChannelShuffle = layer_of("ChannelShuffle", F.channel_shuffle)
PixelShuffle = layer_of("PixelShuffle", F.pixel_shuffle)
PixelUnshuffle = layer_of("PixelUnshuffle", F.pixel_unshuffle)
MaxUnPool1D = layer_of("MaxUnPool1D", F.max_unpool1d, 2)
MaxUnPool2D = layer_of("MaxUnPool2D", F.max_unpool2d, 2)
Unfold = layer_of("Unfold", F.unfold, options="kernel_sizes dilations paddings strides name")
Upsample = layer_of("Upsample", F.interpolate)
UpsamplingBilinear2D = layer_of("UpsamplingBilinear2D", F.interpolate, 1, _OPTIONS, mode="bilinear", align_corners=True)
UpsamplingNearest2D = layer_of("UpsamplingNearest2D", F.interpolate, 1, _OPTIONS)
