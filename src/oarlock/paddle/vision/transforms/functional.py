"""Transforms as functions. Each takes a Pillow image, an array with its channels last, or a tensor with them first.

The three are worked on by Pillow, OpenCV and oarlock's operators, whose pixels differ as they do in Paddle.
"""

from collections.abc import Sequence
from types import ModuleType

import numpy as np
from PIL import Image

from oarlock.errors import ArgumentError
from oarlock.ir.aliases import ArrayLike, FloatOrFloats, IntOrInts, IntOrTensor
from oarlock.ir.variable import Variable
from oarlock.paddle.vision.transforms import _geometry, functional_cv2, functional_pil, functional_tensor
from oarlock.paddle.vision.transforms._geometry import AnyImage, Fill, Point

__all__ = [
    "adjust_brightness", "adjust_contrast", "adjust_hue", "adjust_saturation", "affine", "center_crop", "crop", "erase",
    "hflip", "normalize", "pad", "perspective", "resize", "rotate", "to_grayscale", "to_tensor", "vflip",
]  # fmt: skip


def _is_pil_image(img: object) -> bool:
    return isinstance(img, Image.Image)


def _is_numpy_image(img: object) -> bool:
    return isinstance(img, np.ndarray) and img.ndim in (2, 3)


def _is_tensor_image(img: object) -> bool:
    return isinstance(img, Variable)


def _backend(img: object) -> ModuleType:
    if _is_numpy_image(img):
        return functional_cv2
    if _is_pil_image(img):
        return functional_pil
    if _is_tensor_image(img):
        return functional_tensor
    raise _geometry.not_an_image(img)


def to_tensor(pic: AnyImage, data_format: str = "CHW") -> Variable:
    """Makes a tensor of an image. 8-bit pixels become float32 in [0, 1], and others keep their values."""
    return _backend(pic).to_tensor(pic, data_format)


def normalize(
    img: AnyImage, mean: FloatOrFloats, std: FloatOrFloats, data_format: str = "CHW", to_rgb: bool = False
) -> np.ndarray | Variable:
    """Returns (img - mean) / std for each channel. A Pillow image becomes an array.

    `to_rgb` reverses an array's last axis, whatever its format, and leaves a tensor alone. Weights that were trained
    in Paddle depend on both.
    """
    if isinstance(img, Variable):
        return functional_tensor.normalize(img, mean, std, data_format)
    backend = functional_cv2 if isinstance(img, np.ndarray) else _backend(img)  # an array may be a batch
    return backend.normalize(img, mean, std, data_format, to_rgb)


def resize(img: AnyImage, size: IntOrInts, interpolation: str = "bilinear") -> AnyImage:
    """Resizes to (height, width), or so that the shorter side is `size`."""
    return _backend(img).resize(img, size, interpolation)


def pad(img: AnyImage, padding: IntOrInts, fill: Fill = 0, padding_mode: str = "constant") -> AnyImage:
    """Adds a border: the same all round, (sides, top and bottom), or (left, top, right, bottom).

    The mode is "constant", "edge", "reflect" or "symmetric". To Pillow and OpenCV, a `fill` of one number is for the
    first channel alone.
    """
    return _backend(img).pad(img, padding, fill, padding_mode)


def crop(img: AnyImage, top: IntOrTensor, left: IntOrTensor, height: IntOrTensor, width: IntOrTensor) -> AnyImage:
    """Cuts out a rectangle.

    Differs: A batch of tensors is cropped along its rows and columns. Paddle crops its channels and rows.
    """
    return _backend(img).crop(img, top, left, height, width)


def center_crop(img: AnyImage, output_size: IntOrInts) -> AnyImage:
    """Cuts out a square, or (height, width), from the middle."""
    return _backend(img).center_crop(img, output_size)


def hflip(img: AnyImage) -> AnyImage:
    """Swaps left and right.

    Differs: An array with one channel keeps that axis, which Paddle drops.
    """
    return _backend(img).hflip(img)


def vflip(img: AnyImage) -> AnyImage:
    """Swaps top and bottom."""
    return _backend(img).vflip(img)


def adjust_brightness(img: AnyImage, brightness_factor: float) -> AnyImage:
    """Scales the pixels: 0 gives black, and 1 the same image."""
    return _backend(img).adjust_brightness(img, brightness_factor)


def adjust_contrast(img: AnyImage, contrast_factor: float) -> AnyImage:
    """Scales the contrast: 0 gives a plain grey, and 1 the same image."""
    return _backend(img).adjust_contrast(img, contrast_factor)


def adjust_saturation(img: AnyImage, saturation_factor: float) -> AnyImage:
    """Scales the colours' distance from grey. An array's scale is drawn from 1 ± the factor, as in Paddle."""
    return _backend(img).adjust_saturation(img, saturation_factor)


def adjust_hue(img: AnyImage, hue_factor: float) -> AnyImage:
    """Turns the hue by a fraction of the colour circle, from -0.5 to 0.5."""
    return _backend(img).adjust_hue(img, hue_factor)


def to_grayscale(img: AnyImage, num_output_channels: int = 1) -> AnyImage:
    """Returns the luminance, in one channel or three."""
    return _backend(img).to_grayscale(img, num_output_channels)


def rotate(
    img: AnyImage,
    angle: float | Variable,
    interpolation: str = "nearest",
    expand: bool = False,
    center: Point | None = None,
    fill: Fill = 0,
) -> AnyImage:
    """Turns counter-clockwise by `angle` degrees. `expand` makes room for the corners."""
    return _backend(img).rotate(img, angle, interpolation, expand, center, fill)


def affine(
    img: AnyImage,
    angle: float,
    translate: Point,
    scale: float,
    shear: FloatOrFloats,
    interpolation: str = "nearest",
    fill: Fill = 0,
    center: Point | None = None,
) -> AnyImage:
    """Turns, shears, scales and moves an image. `center` is by default its middle, or an array's top left corner.

    Differs: `fill` and `center` always apply. Paddle ignores the first for a Pillow image and the second for an array,
    and measures a tensor's centre with the width and height swapped.
    """
    backend, (width, height) = _backend(img), _geometry.image_size(img)
    leans = [*shear] * (2 if len(shear) == 1 else 1) if isinstance(shear, Sequence) else [shear, 0.0]
    if len(translate) != 2 or len(leans) != 2:
        raise ArgumentError(f"translate and shear must each be for x and y, but got {translate!r} and {shear!r}")
    if scale <= 0:
        raise ArgumentError(f"scale must be positive, but got {scale!r}")
    if backend is functional_cv2:
        return backend.affine(img, angle, translate, scale, leans, interpolation, fill, center)
    x, y = (width / 2, height / 2) if center is None else center
    pivot = (x, y) if backend is functional_pil else (x - width / 2, y - height / 2)
    return backend.affine(img, _geometry.inverse_affine(pivot, angle, translate, scale, leans), interpolation, fill)


def perspective(
    img: AnyImage,
    startpoints: Sequence[Point],
    endpoints: Sequence[Point],
    interpolation: str = "nearest",
    fill: Fill = 0,
) -> AnyImage:
    """Warps an image so that four points move to four others.

    Differs: `fill` applies to a Pillow image too, where Paddle ignores it.
    """
    if np.shape(startpoints) != (4, 2) or np.shape(endpoints) != (4, 2):
        raise ArgumentError("startpoints and endpoints must each be four pairs of x and y")
    if (backend := _backend(img)) is functional_cv2:
        return backend.perspective(img, startpoints, endpoints, interpolation, fill)
    return backend.perspective(img, _geometry.inverse_perspective(startpoints, endpoints), interpolation, fill)


def erase(img: AnyImage, i: int, j: int, h: int, w: int, v: ArrayLike | Variable, inplace: bool = False) -> AnyImage:
    """Sets the rectangle of `h` by `w` at row `i` and column `j` to `v`. A Pillow image is always copied."""
    return _backend(img).erase(img, i, j, h, w, v, inplace)
