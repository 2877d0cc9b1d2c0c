"""Image preprocessing. It is `paddle.dataset.image`, except for how images are resized."""

from typing import Any

import numpy as np

from oarlock.frontend import image_codec
from oarlock.ir.aliases import ArrayLike, PathLike
from oarlock.paddle.dataset import image as _image
from oarlock.paddle.dataset.image import __all__ as __all__
from oarlock.paddle.dataset.image import (
    batch_images_from_tar,
    center_crop,
    left_right_flip,
    load_image,
    load_image_bytes,
    random_crop,
    to_chw,
)


def resize_short(im: np.ndarray, size: int) -> np.ndarray:
    """Scales the shorter side to `size`. The height and width then swap: v2 did so, and its models expect it."""
    height, width = (size * side // min(im.shape[:2]) for side in im.shape[:2])
    return image_codec.resize(im, width, height)


def simple_transform(
    im: np.ndarray,
    resize_size: int,
    crop_size: int,
    is_train: bool,
    is_color: bool = True,
    mean: ArrayLike | None = None,
) -> np.ndarray:
    return _image.cropped_for_network(resize_short(im, resize_size), crop_size, is_train, is_color, mean)


def load_and_transform(
    filename: PathLike,
    resize_size: int,
    crop_size: int,
    is_train: bool,
    is_color: bool = True,
    mean: ArrayLike | None = None,
) -> np.ndarray:
    return simple_transform(load_image(filename, is_color), resize_size, crop_size, is_train, is_color, mean)
