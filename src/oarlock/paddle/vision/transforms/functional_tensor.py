"""The functions of `functional` for tensors: one image, or a batch. They have gradients, and work in static mode."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import choice
from oarlock.ir.aliases import FloatOrFloats, IntOrInts, IntOrTensor, NumberOrTensor
from oarlock.ir.dispatch import call
from oarlock.ir.types import FLOATING
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor as T
from oarlock.paddle._arguments import cast_if_needed
from oarlock.paddle.nn import functional as F
from oarlock.paddle.vision.transforms import _geometry
from oarlock.paddle.vision.transforms._geometry import Fill, Point, image_size

_LUMA = (0.2989, 0.587, 0.114)


def _channel_axis(img: Variable, data_format: str = "CHW") -> int:
    if len(img.shape) not in (3, 4):
        raise ArgumentError(f"an image as a tensor has 3 axes, and a batch 4, but this is {img.spec}")
    return len(img.shape) - (3 if choice("data_format", data_format.upper(), "CHW", "HWC") == "CHW" else 1)


def _size(img: Variable, data_format: str) -> tuple[int, int]:
    return image_size(img) if _is_planar(img, data_format) else (img.shape[-2], img.shape[-3])


def _is_planar(img: Variable, data_format: str) -> bool:
    return _channel_axis(img, data_format) < len(img.shape) - 1


def _row_axis(img: Variable, data_format: str) -> int:
    return len(img.shape) - (2 if _is_planar(img, data_format) else 3)


def _floats(img: Variable) -> Variable:
    return img if img.dtype in FLOATING else T.cast(img, "float32")


def _per_channel(values: FloatOrFloats | Variable, img: Variable, data_format: str = "CHW") -> Variable:
    shape = [-1, 1, 1] if _is_planar(img, data_format) else [-1]
    if isinstance(values, Variable):
        return T.reshape(cast_if_needed(values, img.dtype), shape)
    return T.to_tensor(np.reshape(values, shape), img.dtype)


def _as_batch(change: Callable[[Variable], Variable], img: Variable, data_format: str) -> Variable:
    """Applies a function of NCHW floats, and gives the result the layout and dtype of `img`."""
    is_planar, is_single = _is_planar(img, data_format), len(img.shape) == 3
    batch = _floats(T.unsqueeze(img, 0) if is_single else img)
    batch = change(batch) if is_planar else T.transpose(change(T.transpose(batch, [0, 3, 1, 2])), [0, 2, 3, 1])
    return cast_if_needed(T.squeeze(batch, 0) if is_single else batch, img.dtype)


def to_tensor(pic: Variable, data_format: str = "CHW") -> Variable:
    return pic if data_format.upper() == "CHW" else T.transpose(pic, [1, 2, 0])


def normalize(
    img: Variable, mean: FloatOrFloats | Variable, std: FloatOrFloats | Variable, data_format: str = "CHW"
) -> Variable:
    img = _floats(img)
    return (img - _per_channel(mean, img, data_format)) / _per_channel(std, img, data_format)


def resize(img: Variable, size: IntOrInts, interpolation: str = "bilinear", data_format: str = "CHW") -> Variable:
    before = _size(img, data_format)
    after = _geometry.resized(size, *before)
    if after == before:
        return img
    return _as_batch(functools.partial(F.interpolate, size=after[::-1], mode=interpolation.lower()), img, data_format)


def pad(
    img: Variable, padding: IntOrInts, fill: Fill = 0, padding_mode: str = "constant", data_format: str = "CHW"
) -> Variable:
    left, top, right, bottom = _geometry.margins(padding, padding_mode)
    rows = _row_axis(img, data_format)
    ends = {rows: (top, bottom), rows + 1: (left, right)}
    if mode := {"edge": "replicate", "reflect": "reflect"}.get(padding_mode):
        return _as_batch(functools.partial(F.pad, pad=[left, right, top, bottom], mode=mode), img, data_format)
    if padding_mode == "symmetric":
        for axis, amounts in ends.items():
            img = T.gather(img, T.to_tensor(np.pad(np.arange(img.shape[axis]), amounts, "symmetric")), axis)
        return img
    paddings = [amount for axis in range(len(img.shape)) for amount in ends.get(axis, (0, 0))]
    levels = np.ravel(fill or 0).astype(float).tolist()
    if len(levels) == 1:
        return call("pad", {"X": img}, {"paddings": paddings, "pad_value": levels[0]})
    channels = _channel_axis(img, data_format)
    planes = zip(T.split(img, len(levels), channels), levels)
    return T.concat([pad(plane, padding, level, data_format=data_format) for plane, level in planes], channels)


def crop(
    img: Variable,
    top: IntOrTensor,
    left: IntOrTensor,
    height: IntOrTensor,
    width: IntOrTensor,
    data_format: str = "CHW",
) -> Variable:
    rows = _row_axis(img, data_format)
    return T.slice(img, [rows, rows + 1], [top, left], [top + height, left + width])


def center_crop(img: Variable, output_size: IntOrInts, data_format: str = "CHW") -> Variable:
    return crop(img, *_geometry.central_box(output_size, *_size(img, data_format)), data_format)


def hflip(img: Variable, data_format: str = "CHW") -> Variable:
    return T.flip(img, [_row_axis(img, data_format) + 1])


def vflip(img: Variable, data_format: str = "CHW") -> Variable:
    return T.flip(img, [_row_axis(img, data_format)])


def erase(
    img: Variable, i: int, j: int, h: int, w: int, v: NumberOrTensor | np.ndarray, inplace: bool = False
) -> Variable:
    erased = img if inplace else T.assign(img)
    erased[..., i : i + h, j : j + w] = v
    return erased


def to_grayscale(img: Variable, num_output_channels: int = 1, data_format: str = "CHW") -> Variable:
    axis, colours = _channel_axis(img, data_format), _floats(img)
    grey = cast_if_needed(T.sum(colours * _per_channel(_LUMA, colours, data_format), axis, keepdim=True), img.dtype)
    return grey if _geometry.grey_channels(num_output_channels) == 1 else T.concat([grey] * 3, axis)


def _is_grey(img: Variable) -> bool:
    if (channels := img.shape[_channel_axis(img)]) not in (1, 3):
        raise ArgumentError(f"colours can be adjusted in 1 channel or 3, on the axis before the rows, not {channels}")
    return channels == 1


def _in_range(values: Variable, img: Variable) -> Variable:
    return T.clip(values, 0.0, 1.0 if img.dtype in FLOATING else 255.0)


def _blend(img: Variable, plain: NumberOrTensor, factor: float) -> Variable:
    """Moves an image from `plain`, at a factor of 0, through itself at 1."""
    if factor < 0:
        raise ArgumentError(f"the factor must not be negative, but is {factor}")
    blended = (_floats(img) - plain) * float(factor) + plain
    return cast_if_needed(_in_range(blended, img), img.dtype)


def adjust_brightness(img: Variable, brightness_factor: float) -> Variable:
    return _blend(img, 0.0, brightness_factor)


def adjust_contrast(img: Variable, contrast_factor: float) -> Variable:
    grey = _floats(img) if _is_grey(img) else to_grayscale(_floats(img))
    return _blend(img, T.mean(grey, [-3, -2, -1], keepdim=True), contrast_factor)


def adjust_saturation(img: Variable, saturation_factor: float) -> Variable:
    return img if _is_grey(img) else _blend(img, to_grayscale(_floats(img)), saturation_factor)


def adjust_hue(img: Variable, hue_factor: float) -> Variable:
    sixths = 6 * _geometry.hue_turn(hue_factor)
    if _is_grey(img):
        return img
    colours, axis = _floats(img), _channel_axis(img)
    red, green, blue = T.split(colours, 3, axis)
    value = T.max(colours, axis, keepdim=True)
    chroma = value - T.min(colours, axis, keepdim=True)
    others = T.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    hue = T.where(value == red, green - blue, others) / (chroma + T.cast(chroma == 0, chroma.dtype))
    # How far each channel is from the hue at which it starts to fade, in sixths of the circle.
    phase = hue + _per_channel([5 + sixths, 3 + sixths, 1 + sixths], colours)
    phase = phase - 6 * T.floor(phase / 6)
    fade = T.clip(T.minimum(phase, 4 - phase), 0.0, 1.0)
    # As in Paddle, the strongest channel keeps its value even outside the range.
    return cast_if_needed(T.where(fade > 0, _in_range(value - chroma * fade, img), value), img.dtype)


def _points(width: IntOrTensor, height: IntOrTensor, *, centred: bool) -> Variable:
    """The centre (x, y, 1) of each pixel, measured from the image's middle or its corner: [1, height, width, 3]."""
    ys, xs = (T.arange(0, count, dtype="float32") + (0.5 - (count / 2 if centred else 0)) for count in (height, width))
    ys, xs = T.meshgrid(ys, xs)
    return T.unsqueeze(T.stack([xs, ys, T.ones_like(xs)], 2), 0)


def _in_halves(matrix: Variable, width: int, height: int) -> Variable:
    """Makes the transpose of a 2x3 matrix give places in halves of the image, as `grid_sample` takes them."""
    return T.transpose(matrix, [1, 0]) / T.to_tensor([width / 2, height / 2], "float32")


def _sample(img: Variable, grid: Variable, mode: str, fill: Fill, data_format: str) -> Variable:
    def sampled(batch: Variable) -> Variable:
        places = cast_if_needed(grid, batch.dtype)
        if batch.shape[0] != 1:
            places = places + T.zeros_like(batch[:, :1, :1, :1])
        found = F.grid_sample(batch, places, mode, align_corners=False)
        if fill is None or (mode == "nearest" and not np.any(fill)):
            return found
        inside = F.grid_sample(T.ones_like(batch[:, :1]), places, mode, align_corners=False)
        return found * inside + (1 - inside) * _per_channel(np.ravel(fill).astype(float).tolist(), batch)

    return _as_batch(sampled, img, data_format)


def _matrix(entries: Sequence[NumberOrTensor]) -> Variable:
    """Rows of three, from numbers alone or from tensors alone."""
    if tensors := [each for each in entries if isinstance(each, Variable)]:
        return T.reshape(T.concat(tensors), [-1, 3])
    return T.to_tensor(np.array(entries, np.float32).reshape(-1, 3))


def affine(
    img: Variable, matrix: Sequence[float], interpolation: str = "nearest", fill: Fill = None, data_format: str = "CHW"
) -> Variable:
    size = _size(img, data_format)
    grid = T.matmul(_points(*size, centred=True), _in_halves(_matrix(matrix), *size))
    return _sample(img, grid, interpolation, fill, data_format)


def rotate(
    img: Variable,
    angle: float | Variable,
    interpolation: str = "nearest",
    expand: bool = False,
    center: Point | None = None,
    fill: Fill = None,
    data_format: str = "CHW",
) -> Variable:
    width, height = _size(img, data_format)
    x, y = (0, 0) if center is None else (center[0] - width / 2, center[1] - height / 2)
    cos: float | Variable
    sin: float | Variable
    if isinstance(angle, Variable):
        cos, sin = (wave(T.reshape(angle, [1]) * (-math.pi / 180)) for wave in (T.cos, T.sin))
    else:
        cos, sin = (wave(math.radians(-angle % 360)) for wave in (math.cos, math.sin))
    matrix = _matrix([cos, sin, x - cos * x - sin * y, -sin, cos, y + sin * x - cos * y])
    size: Sequence[IntOrTensor] = width, height
    if expand:
        corners = _matrix([each for u in (-width, width) for v in (-height, height) for each in (u / 2, v / 2, 1)])
        sources = T.matmul(corners, matrix, transpose_y=True)
        size = T.split(T.ceil(T.max(sources, 0)) - T.floor(T.min(sources, 0)), 2)
    grid = T.matmul(_points(*size, centred=True), _in_halves(matrix, width, height))
    return _sample(img, grid, interpolation, fill, data_format)


def perspective(
    img: Variable, coeffs: Sequence[float], interpolation: str = "nearest", fill: Fill = None, data_format: str = "CHW"
) -> Variable:
    size = _size(img, data_format)
    points = _points(*size, centred=False)
    depth = T.matmul(points, _matrix([*coeffs[6:], 1]), transpose_y=True)
    grid = T.matmul(points, _in_halves(_matrix(coeffs[:6]), *size)) / depth - 1
    return _sample(img, grid, interpolation, fill, data_format)
