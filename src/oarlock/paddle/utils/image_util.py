"""The older trainer's image helpers. An array is channels first, unless a function says otherwise."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.frontend.optional_libraries import optional_library
from oarlock.ir.aliases import PathLike

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

# Programs get `np` and `Image` from a star import of this module.
__all__ = [
    "Image", "ImageTransformer", "crop_img", "decode_jpeg", "flip", "load_image", "load_meta", "np", "oversample",
    "preprocess_img", "resize_image",
]  # fmt: skip

Image = optional_library("PIL.Image", "pillow", "paddle.utils.image_util")


def load_image(img_path: PathLike, is_color: bool = True) -> "Picture":
    """A Pillow image in the file's own mode. Paddle never used `is_color`."""
    picture = Image.open(img_path)
    picture.load()
    return picture


def decode_jpeg(jpeg_string: bytes) -> np.ndarray:
    pixels = np.array(Image.open(io.BytesIO(jpeg_string)))
    return np.moveaxis(pixels, 2, 0) if pixels.ndim == 3 else pixels


def resize_image(img: "Picture", target_size: int) -> "Picture":
    """Scales a Pillow image so that its shorter side has this size."""
    width, height = (round(side * (target_size / min(img.size))) for side in img.size)
    return img.resize((width, height), Image.LANCZOS)


def flip(im: np.ndarray) -> np.ndarray:
    return im[..., ::-1]


def crop_img(im: np.ndarray, inner_size: int, color: bool = True, test: bool = True) -> np.ndarray:
    """Crops a float64 square: the centre, or in training a random one, randomly mirrored. A small image is padded."""
    if im.ndim != 2 + bool(color):
        raise ArgumentError(f"with color={color} an image has {2 + bool(color)} axes, but its shape is {im.shape}")
    lacking = [max(inner_size - side, 0) for side in im.shape[-2:]]
    padded = np.pad(im.astype(np.float64), [(0, 0)] * (im.ndim - 2) + [(n // 2, n - n // 2) for n in lacking])
    spare = [side - inner_size for side in padded.shape[-2:]]
    top, left = (n // 2 if test else np.random.randint(n + 1) for n in spare)
    square = padded[..., top : top + inner_size, left : left + inner_size]
    return square if test or np.random.randint(2) else flip(square)


def preprocess_img(
    im: np.ndarray, img_mean: np.ndarray | float, crop_size: int, is_train: bool, color: bool = True
) -> np.ndarray:
    return (crop_img(im.astype(np.float32), crop_size, color, not is_train) - img_mean).ravel()


def load_meta(meta_path: PathLike, mean_img_size: int, crop_size: int, color: bool = True) -> np.ndarray:
    """The middle of the mean image, which is `data_mean` in an .npz file."""
    mean = np.load(meta_path)["data_mean"].reshape([3] * bool(color) + [mean_img_size] * 2)
    return crop_img(mean, crop_size, color).astype(np.float32)


def oversample(img: Sequence[np.ndarray], crop_dims: Sequence[int]) -> np.ndarray:
    """Ten crops of each image, channels last: the four corners and the middle, and then those mirrored."""
    height, width = crop_dims
    down, across = img[0].shape[0] - height, img[0].shape[1] - width
    corners = [(0, 0), (0, across), (down, 0), (down, across), (down // 2, across // 2)]
    crops = [each[y : y + height, x : x + width][:, ::way] for each in img for way in (1, -1) for y, x in corners]
    return np.array(crops, np.float32)


class ImageTransformer:
    """Reorders the axes, then the channels, and then subtracts the mean."""

    def __init__(
        self,
        transpose: Sequence[int] | None = None,
        channel_swap: Sequence[int] | None = None,
        mean: np.ndarray | None = None,
        is_color: bool = True,
    ) -> None:
        self.is_color, self.transpose, self.channel_swap = is_color, transpose, channel_swap
        self.set_mean(mean)

    def set_transpose(self, order: Sequence[int] | None) -> None:
        self.transpose = order

    def set_channel_swap(self, order: Sequence[int] | None) -> None:
        self.channel_swap = order

    def set_mean(self, mean: np.ndarray | None) -> None:
        self.mean = mean.reshape(-1, 1, 1) if mean is not None and np.ndim(mean) == 1 else mean

    def transformer(self, data: np.ndarray) -> np.ndarray:
        """As in Paddle, the mean is subtracted in place."""
        data = data if self.transpose is None else data.transpose(self.transpose)
        data = data if self.channel_swap is None else data[list(self.channel_swap)]
        if self.mean is not None:
            data -= self.mean
        return data
