"""3x3 convolution with stride 1 on `native/winograd.cpp`, in less than half of the multiplications."""

from collections.abc import Sequence

from torch import Tensor

from oarlock.kernels import native
from oarlock.kernels.layout import channels_last, new_images

_CHANNELS = range(16, 1025)  # with fewer, the transforms cost what they save
_POINTS, _WIDEST_STRIP, _CACHE_LINE = 16, 64, 16


def fits(filters: Sequence[int], strides: Sequence[int], padding: Sequence[int]) -> bool:
    count, channels, *window = filters
    return window == [3, 3] and max(strides) == 1 and max(padding) <= 2 and count in _CHANNELS and channels in _CHANNELS


def transformed(weight: Tensor, backward: bool = False) -> Tensor:
    """Transforms the filters for the current instruction set. With `backward`, they convolve the output's gradient."""
    width, depth = reversed(weight.shape[:2]) if backward else weight.shape[:2]
    points = weight.new_empty(_POINTS, depth * (width + -width % _WIDEST_STRIP) + _CACHE_LINE)
    native.call("winograd_filters", channels_last(weight), backward, points)
    return points


def convolve(
    x: Tensor,
    points: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    relu: bool,
    padding: Sequence[int],
    shape: Sequence[int],
) -> Tensor:
    out, residual = new_images(x, *shape), None if residual is None else channels_last(residual)
    native.call("winograd", channels_last(x), points, bias, residual, relu, padding, out)
    return out


def input_gradient(d_out: Tensor, weight: Tensor, padding: Sequence[int], shape: Sequence[int]) -> Tensor:
    return convolve(d_out, transformed(weight, True), None, None, False, [2 - each for each in padding], shape)


def filter_gradient(x: Tensor, d_out: Tensor, padding: Sequence[int]) -> Tensor:
    d_weight = new_images(x, d_out.shape[1], x.shape[1], 3, 3)
    native.call("winograd_filter_grad", channels_last(x), channels_last(d_out), padding, d_weight)
    return d_weight
