"""How a layer reads its input as an image, and the geometry of windows on one."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from oarlock.errors import ArgumentError
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._arguments import positive
from oarlock.paddle.v2._layer import Draft, LayerOutput, one_layer
from oarlock.paddle.v2._signal import Signal
from oarlock.paddle.v2.data_type import whole_number


class Frame(NamedTuple):
    """The declared shape of an image. One that is fed with its own height and width keeps those instead."""

    channels: int
    extent: Sequence[int]  # height and width, after the depth if it has one

    @property
    def size(self) -> int:
        return self.channels * math.prod(self.extent)

    def of(self, x: Signal) -> Variable:
        return x.image(self.channels, *self.extent)

    def draft(self, kind: str, name: str, parents: Any, *options: Any, tells_channels: bool = True) -> Draft:
        """Of a layer whose output has this shape. Some of v2's layers do not tell the next their channels."""
        *depth, height, width = self.extent
        channels = self.channels if tells_channels else None
        return Draft(kind, name, parents, self.size, *options).as_image(channels, height, width, *depth)


def channels_of(input: LayerOutput, num_channels: int | None = None) -> int:
    channels = one_layer(input).num_filters if num_channels is None else num_channels
    if channels is None:
        raise ArgumentError(f"'{input.name}' does not say how many channels it has, so num_channels is needed")
    return positive("num_channels", channels)


def frame_of(input: LayerOutput, num_channels: int | None = None, rank: int = 2) -> Frame:
    """An image that declares no height and width is taken to be about square."""
    channels = channels_of(input, num_channels)
    pixels = input.size // channels
    width = input.width or max(math.isqrt(pixels), 1)
    frame = Frame(channels, [input.depth, input.height or pixels // width, width][-rank:])
    if frame.size != input.size:
        shape = " x ".join(map(str, frame.extent))
        raise ArgumentError(
            f"'{input.name}' has size {input.size}, which is not {channels} channels of {shape}",
            "Check num_channels, and the height and width of the data layer.",
        )
    return frame


def declared_frame(input: LayerOutput) -> Frame:
    """For the layers that take no num_channels, and work it out from the height and width."""
    if not one_layer(input).height:
        raise ArgumentError(f"'{input.name}' has no height and width; give them to the data layer")
    return frame_of(input, input.size // (input.height * input.width))


def by_axis(what: str, x: Any, *others: int | None, least: int = 1) -> list[int]:
    """v2 gives x, y and z, in a list or one by one, and x stands for any left out. The result is in memory order."""
    given = [x, *(x if each is None else each for each in others)]
    if isinstance(x, (list, tuple)):
        if len(x) != len(given) or any(each is not None for each in others):
            raise ArgumentError(f"{what} must be one number, or a list of {len(given)} for all axes, but got {x}")
        given = list(x)
    sizes = [whole_number(what, each) for each in reversed(given)]
    if min(sizes) < least:
        raise ArgumentError(f"{what} must be at least {least}, but got {min(sizes)}")
    return sizes


def window_counts(
    frame: Frame, window: Sequence[int], strides: Sequence[int], paddings: Sequence[int], round_up: bool = False
) -> list[int]:
    rounded = math.ceil if round_up else math.floor
    counts = [1 + rounded((n + 2 * p - k) / s) for n, k, s, p in zip(frame.extent, window, strides, paddings)]
    if min(counts) < 1:
        raise ArgumentError(f"a window of {window} does not fit an image of {frame.extent} with padding {paddings}")
    return counts
