"""The sizes and coordinate maps that the three kinds of image share."""

import math
import numbers
from collections.abc import Sequence
from typing import TypeAlias, TypeVar

import numpy as np
from PIL import Image

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend.layers.common import choice
from oarlock.ir.aliases import IntOrInts
from oarlock.ir.variable import Variable

AnyImage: TypeAlias = Image.Image | np.ndarray | Variable
ImageT = TypeVar("ImageT", Image.Image, np.ndarray, Variable)
Fill: TypeAlias = float | str | Sequence[float] | None
Point: TypeAlias = Sequence[float]  # x and y


def not_an_image(value: object) -> ArgumentTypeError:
    kind = f"an array of shape {list(value.shape)}" if isinstance(value, np.ndarray) else type(value).__name__
    return ArgumentTypeError(f"expected a Pillow image, a tensor, or an array with 2 or 3 axes, but got {kind}")


def image_size(img: AnyImage) -> tuple[int, int]:
    """The width and height. An array has its channels last, and a tensor first."""
    if isinstance(img, Image.Image):
        return img.size
    if isinstance(img, np.ndarray) and img.ndim in (2, 3):
        return img.shape[1], img.shape[0]
    if isinstance(img, Variable) and len(img.shape) in (3, 4):
        return img.shape[-1], img.shape[-2]
    raise not_an_image(img)


def height_and_width(size: IntOrInts) -> tuple[int, int]:
    sides = np.asarray(size)
    if sides.shape not in ((), (2,)) or sides.dtype.kind not in "iuf":
        raise ArgumentTypeError(f"size must be a number, or a height and a width, but got {size!r}")
    return int(sides.flat[0]), int(sides.flat[-1])


def resized(size: IntOrInts, width: int, height: int) -> tuple[int, int]:
    """The new width and height. A single number is for the shorter side."""
    down, across = height_and_width(size)
    if min(down, across) <= 0:
        raise ArgumentError(f"size must be positive, but got {size!r}")
    if not isinstance(size, numbers.Real):
        return across, down
    if min(width, height) <= 0:
        raise ArgumentError(f"an image of {width} by {height} has no shorter side to resize")
    return (across, int(across * height / width)) if width < height else (int(down * width / height), down)


def central_box(size: IntOrInts, width: int, height: int) -> tuple[int, int, int, int]:
    """The top, left, height and width of a crop in the middle."""
    down, across = height_and_width(size)
    return round((height - down) / 2), round((width - across) / 2), down, across


def margins(padding: IntOrInts, mode: str) -> tuple[int, int, int, int]:
    """Left, top, right and bottom, from one number, two or four."""
    choice("padding_mode", mode, "constant", "edge", "reflect", "symmetric")
    given = np.ravel(padding).tolist()
    if len(given) not in (1, 2, 4) or not all(isinstance(each, int) for each in given):
        raise ArgumentError(f"padding must be an integer, or 2 or 4 of them, but got {padding!r}")
    left, top, right, bottom = given * (4 // len(given))
    return left, top, right, bottom


def inverse_affine(center: Point, angle: float, translate: Point, scale: float, shear: Point) -> list[float]:
    """The 2x3 matrix, flat, from a pixel of the result to its place in the source. Angles are in degrees."""
    turn, lean_x, lean_y = map(math.radians, (angle, *shear))
    cos, sin = (wave(turn - lean_y) / math.cos(lean_y) for wave in (math.cos, math.sin))
    rows = (math.cos(turn) - sin * math.tan(lean_x), math.sin(turn) + cos * math.tan(lean_x)), (-sin, cos)
    x, y = (-middle - shift for middle, shift in zip(center, translate))
    scaled = ((by_x / scale, by_y / scale, middle) for (by_x, by_y), middle in zip(rows, center))
    return [each for by_x, by_y, middle in scaled for each in (by_x, by_y, by_x * x + by_y * y + middle)]


def inverse_perspective(starts: Sequence[Point], ends: Sequence[Point]) -> list[float]:
    """The first eight entries of the 3x3 matrix that takes four end points back to their starts."""
    equations = [
        row
        for (x, y), (u, v) in zip(ends, starts)
        for row in ([x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y])
    ]
    return np.linalg.lstsq(np.array(equations, float), np.ravel(starts), rcond=-1)[0].tolist()


def grey_channels(count: int) -> int:
    if count not in (1, 3):
        raise ArgumentError(f"num_output_channels must be 1 or 3, but got {count!r}")
    return count


def hue_turn(factor: float) -> float:
    if not -0.5 <= factor <= 0.5:
        raise ArgumentError(f"hue_factor must be between -0.5 and 0.5, but got {factor!r}")
    return factor


def hue_table(factor: float) -> np.ndarray:
    """What each 8-bit hue becomes."""
    return (np.arange(256) + int(hue_turn(factor) * 255)).astype(np.uint8)
