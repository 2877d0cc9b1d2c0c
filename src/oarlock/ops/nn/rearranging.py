"""Moving values between the channels, the pixels and the frames of images."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from oarlock.ir.attributes import Ints, Long
from oarlock.ir.types import Spec
from oarlock.kernels.layout import channels_first_view, restore_view
from oarlock.ops.define import op
from oarlock.ops.shapes import product, require, require_rank
from oarlock.ops.windows import join_shape, split_shape, window_count


def _divided(size: int, parts: int, noun: str) -> int:
    require(parts > 0 and (size < 0 or size % parts == 0), f"{size} {noun} cannot be divided by {parts}")
    return size // parts if size >= 0 else -1


def _pixel_shuffle_shape(x: Spec, *, upscale_factor: int, data_format: str) -> Spec:
    require_rank(x, 4)
    batch, channels, sizes = split_shape(x, data_format)
    channels = _divided(channels, upscale_factor**2, "channels")
    return x.reshaped(*join_shape(batch, channels, [product([size, upscale_factor]) for size in sizes], data_format))


@op("pixel_shuffle: X -> Out", _pixel_shuffle_shape, view=True, precision="widest")
def pixel_shuffle(x: Tensor, *, upscale_factor: int = 1, data_format: str = "NCHW") -> Tensor:
    return restore_view(functional.pixel_shuffle(channels_first_view(x, data_format), upscale_factor), data_format)


def _pixel_unshuffle_shape(x: Spec, *, downscale_factor: int, data_format: str) -> Spec:
    require_rank(x, 4)
    batch, channels, sizes = split_shape(x, data_format)
    blocks = [_divided(size, downscale_factor, "pixels") for size in sizes]
    return x.reshaped(*join_shape(batch, product([channels, downscale_factor**2]), blocks, data_format))


@op("pixel_unshuffle: X -> Out", _pixel_unshuffle_shape, view=True, precision="widest")
def pixel_unshuffle(x: Tensor, *, downscale_factor: int = 1, data_format: str = "NCHW") -> Tensor:
    return restore_view(functional.pixel_unshuffle(channels_first_view(x, data_format), downscale_factor), data_format)


def _channel_shuffle_shape(x: Spec, *, groups: int, data_format: str) -> Spec:
    require_rank(x, 4)
    _divided(split_shape(x, data_format)[1], groups, "channels")
    return x


@op("channel_shuffle: X -> Out", _channel_shuffle_shape, view=True, precision="widest")
def channel_shuffle(x: Tensor, *, groups: int = 1, data_format: str = "NCHW") -> Tensor:
    return restore_view(shuffle_channel(channels_first_view(x, data_format), group=groups), data_format)


def _shuffle_channel_shape(x: Spec, *, group: int) -> Spec:
    require_rank(x, 4)
    _divided(x.shape[1], group, "channels")
    return x


@op("shuffle_channel: X -> Out", _shuffle_channel_shape, view=True, precision="widest")
def shuffle_channel(x: Tensor, *, group: int = 1) -> Tensor:
    return x.unflatten(1, (group, -1)).transpose(1, 2).flatten(1, 2)


def _space_to_depth_shape(x: Spec, *, blocksize: int) -> Spec:
    require_rank(x, 4)
    batch, channels, height, width = x.shape
    _divided(channels, blocksize**2, "channels")
    sizes = _divided(height, blocksize, "rows"), _divided(width, blocksize, "columns")
    return x.reshaped(batch, product([channels, blocksize**2]), *sizes)


@op("space_to_depth: X -> Out", _space_to_depth_shape, lod="X", view=True, precision="widest")
def space_to_depth(x: Tensor, *, blocksize: Long = 2) -> Tensor:
    """YOLOv2's reorganisation: channels are spread into blocks of pixels, and the result is only reshaped."""
    batch, channels, height, width = x.shape
    spread = x.unflatten(1, (blocksize, blocksize, -1)).permute(0, 3, 4, 1, 5, 2)
    return spread.reshape(batch, channels * blocksize**2, height // blocksize, width // blocksize)


def _temporal_shift_shape(x: Spec, *, seg_num: int, shift_ratio: float, **_: object) -> Spec:
    require_rank(x, 4)
    require(0 <= shift_ratio <= 0.5, f"shift_ratio must be between 0 and 0.5, but is {shift_ratio:g}")
    _divided(x.shape[0], seg_num, "frames")
    return x


@op("temporal_shift: X -> Out", _temporal_shift_shape, lod="X", precision="widest")
def temporal_shift(x: Tensor, *, seg_num: int = 1, shift_ratio: float = 0.25, data_format: str = "NCHW") -> Tensor:
    """Shifts a fraction of the channels one frame forward in time, and the next fraction one frame back."""
    clips = channels_first_view(x, data_format).unflatten(0, (-1, seg_num))
    ends = [int(np.float32(shares * clips.shape[2]) * np.float32(shift_ratio)) for shares in (1, 2)]
    late, early, rest = clips.tensor_split(ends, 2)
    late, early = (functional.pad(part, (0,) * 6 + (step, -step)) for part, step in ((late, 1), (early, -1)))
    return restore_view(torch.cat([late, early, rest], 2).flatten(0, 1), data_format)


def _unfold_shape(x: Spec, *, kernel_sizes: Ints, strides: Ints, paddings: Ints, dilations: Ints) -> Spec:
    require_rank(x, 4)
    require(len(paddings) == 4, f"expected 4 paddings, but got {list(paddings)}")
    axes = zip(x.shape[2:], kernel_sizes, strides, dilations, paddings[:2], paddings[2:], strict=True)
    counts = [window_count(size, gap * (k - 1) + 1, stride, (a, b)) for size, k, stride, gap, a, b in axes]
    return x.reshaped(x.shape[0], product([x.shape[1], math.prod(kernel_sizes)]), product(counts))


@op("unfold: X -> Y", _unfold_shape, precision="widest")
def unfold(
    x: Tensor,
    *,
    kernel_sizes: Ints = (1, 1),
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0, 0, 0),
    dilations: Ints = (1, 1),
) -> Tensor:
    top, left, bottom, right = paddings
    return functional.unfold(
        functional.pad(x, (left, right, top, bottom)), tuple(kernel_sizes), tuple(dilations), 0, tuple(strides)
    )


def _fold_shape(x: Spec, *, output_sizes: Ints, kernel_sizes: Ints, **windows: Ints) -> Spec:
    require_rank(x, 3)
    image = x.reshaped(x.shape[0], _divided(x.shape[1], math.prod(kernel_sizes), "rows"), *output_sizes)
    count = _unfold_shape(image, kernel_sizes=kernel_sizes, **windows).shape[2]
    require(x.shape[2] in (count, -1), f"an image of {list(output_sizes)} has {count} windows, not {x.shape[2]}")
    return image


@op("fold: X -> Y", _fold_shape, precision="widest")
def fold(
    x: Tensor,
    *,
    output_sizes: Ints = (1, 1),
    kernel_sizes: Ints = (1, 1),
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0, 0, 0),
    dilations: Ints = (1, 1),
) -> Tensor:
    (top, left, bottom, right), (height, width) = paddings, output_sizes
    padded = top + height + bottom, left + width + right
    image = functional.fold(x, padded, tuple(kernel_sizes), tuple(dilations), 0, tuple(strides))
    return image[..., top : top + height, left : left + width].contiguous()
