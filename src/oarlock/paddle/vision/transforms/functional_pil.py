"""The functions of `functional` for Pillow's images."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import choice
from oarlock.ir.aliases import ArrayLike, FloatOrFloats, IntOrInts
from oarlock.ir.variable import Variable
from oarlock.paddle.vision.transforms import _geometry, functional_cv2
from oarlock.paddle.vision.transforms._geometry import Fill, Point

_FILTERS = ("nearest", "bilinear", "bicubic", "box", "lanczos", "hamming")


def _filter(name: str, choices: int = len(_FILTERS)) -> Image.Resampling:
    return Image.Resampling[choice("interpolation", name, *_FILTERS[:choices]).upper()]


def _colour(img: Image.Image, fill: Fill) -> float | str | tuple[int, ...] | None:
    """A number stands for a grey."""
    if fill is None or isinstance(fill, str):
        return fill
    levels, bands = np.ravel(fill).tolist(), len(img.getbands())
    if len(levels) == bands == 1:
        return levels[0] if img.mode == "F" else int(levels[0])
    return tuple(map(int, levels * (3 if bands > 2 else 1) if len(levels) == 1 else levels))


def _like(img: Image.Image, pixels: np.ndarray) -> Image.Image:
    """An image of these pixels, in the mode and with the palette of `img`."""
    if img.mode == "1":
        return Image.fromarray(pixels)
    made = Image.frombytes(img.mode, pixels.shape[1::-1], pixels.tobytes())
    if palette := img.getpalette():
        made.putpalette(palette)
    return made


def to_tensor(pic: Image.Image, data_format: str = "CHW") -> Variable:
    pixels = np.asarray(pic.convert("L") if pic.mode == "1" else pic, np.int32 if pic.mode[0] == "I" else None)
    return functional_cv2.to_tensor(pixels, data_format)


def normalize(
    img: Image.Image, mean: FloatOrFloats, std: FloatOrFloats, data_format: str = "CHW", to_rgb: bool = False
) -> np.ndarray:
    return functional_cv2.normalize(np.asarray(img).astype(np.float32), mean, std, data_format, to_rgb)


def resize(img: Image.Image, size: IntOrInts, interpolation: str = "bilinear") -> Image.Image:
    return img.resize(_geometry.resized(size, *img.size), _filter(interpolation))


def pad(img: Image.Image, padding: IntOrInts, fill: Fill = 0, padding_mode: str = "constant") -> Image.Image:
    left, top, right, bottom = border = _geometry.margins(padding, padding_mode)
    if padding_mode == "constant":
        return ImageOps.expand(img, border, fill if isinstance(fill, int) else _colour(img, fill))  # type: ignore[arg-type]
    pixels = np.asarray(img)
    return _like(img, np.pad(pixels, [(top, bottom), (left, right), (0, 0)][: pixels.ndim], padding_mode))  # type: ignore[call-overload]


def crop(img: Image.Image, top: int, left: int, height: int, width: int) -> Image.Image:
    right, bottom = left + width, top + height
    return img.crop((left, top, right, bottom))


def center_crop(img: Image.Image, output_size: IntOrInts) -> Image.Image:
    return crop(img, *_geometry.central_box(output_size, *img.size))


def hflip(img: Image.Image) -> Image.Image:
    return ImageOps.mirror(img)


def vflip(img: Image.Image) -> Image.Image:
    return ImageOps.flip(img)


def _blend(plain: Image.Image, img: Image.Image, factor: float) -> Image.Image:
    """Rounds down, as the Pillow of Paddle's time did. Today's rounds to the nearest level."""
    if img.mode[0] in "1FIP":
        raise ArgumentError(f"cannot adjust the colours of an image of mode '{img.mode}'; convert it to 'RGB' first")
    start = np.asarray(plain, np.float32)
    levels = start + np.float32(factor) * (np.asarray(img) - start)
    blended = img.copy()
    blended.frombytes(levels.clip(0, 255).astype(np.uint8).tobytes())
    return blended


def adjust_brightness(img: Image.Image, brightness_factor: float) -> Image.Image:
    return _blend(ImageEnhance.Brightness(img).degenerate, img, brightness_factor)


def adjust_contrast(img: Image.Image, contrast_factor: float) -> Image.Image:
    return _blend(ImageEnhance.Contrast(img).degenerate, img, contrast_factor)


def adjust_saturation(img: Image.Image, saturation_factor: float) -> Image.Image:
    return _blend(ImageEnhance.Color(img).degenerate, img, saturation_factor)


def adjust_hue(img: Image.Image, hue_factor: float) -> Image.Image:
    table = _geometry.hue_table(hue_factor).tolist()
    if Image.getmodebase(img.mode) == "L":
        return img
    return img.convert("HSV").point([*table, *range(256), *range(256)]).convert(img.mode)


def to_grayscale(img: Image.Image, num_output_channels: int = 1) -> Image.Image:
    grey = img.convert("L")
    return grey if _geometry.grey_channels(num_output_channels) == 1 else grey.convert("RGB")


def _warp(img: Image.Image, kind: Image.Transform, data: Sequence[float], how: str, fill: Fill) -> Image.Image:
    return img.transform(img.size, kind, data, _filter(how, 3), fillcolor=_colour(img, fill) if fill != 0 else None)


def affine(img: Image.Image, matrix: Sequence[float], interpolation: str = "nearest", fill: Fill = 0) -> Image.Image:
    return _warp(img, Image.Transform.AFFINE, matrix, interpolation, fill)


def perspective(
    img: Image.Image, coeffs: Sequence[float], interpolation: str = "nearest", fill: Fill = 0
) -> Image.Image:
    return _warp(img, Image.Transform.PERSPECTIVE, coeffs, interpolation, fill)


def rotate(
    img: Image.Image,
    angle: float,
    interpolation: str = "nearest",
    expand: bool = False,
    center: Point | None = None,
    fill: Fill = 0,
) -> Image.Image:
    pivot = None if center is None else (center[0], center[1])
    return img.rotate(angle, _filter(interpolation, 3), expand, pivot, fillcolor=_colour(img, fill))


def erase(img: Image.Image, i: int, j: int, h: int, w: int, v: ArrayLike, inplace: bool = False) -> Image.Image:
    pixels = np.array(img)
    functional_cv2.erase(np.atleast_3d(pixels), i, j, h, w, v, inplace=True)
    return _like(img, pixels)
