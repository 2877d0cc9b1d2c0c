"""Layers that move values between the channels and the pixels of images."""

from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer._functional import PrivateFunctional

__all__ = ["ChannelShuffle", "PixelShuffle", "PixelUnshuffle"]


class ChannelShuffle(PrivateFunctional, function=F.channel_shuffle, shown="groups data_format? name?"): ...


class PixelShuffle(PrivateFunctional, function=F.pixel_shuffle, shown="upscale_factor data_format? name?"): ...


class PixelUnshuffle(PrivateFunctional, function=F.pixel_unshuffle, shown="downscale_factor data_format? name?"): ...
