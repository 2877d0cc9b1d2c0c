"""Preparing images. They are height by width by BGR, or height by width if grey, until `to_chw`."""

import functools
import itertools
import os
import pickle
from collections.abc import Mapping, Sequence

import numpy as np

from oarlock.errors import ArgumentError, FormatError
from oarlock.frontend import image_codec
from oarlock.ir.aliases import ArrayLike, PathLike
from oarlock.storage.archives import tar_members
from oarlock.storage.folder import as_path, save_files
from oarlock.storage.source import opened

__all__ = [
    "batch_images_from_tar",
    "center_crop",
    "left_right_flip",
    "load_and_transform",
    "load_image",
    "load_image_bytes",
    "random_crop",
    "resize_short",
    "simple_transform",
    "to_chw",
]


def load_image_bytes(bytes: bytes | bytearray | memoryview, is_color: bool = True) -> np.ndarray:
    if (pixels := image_codec.decode(memoryview(bytes).tobytes(), is_color)) is None:
        raise FormatError("these bytes are not an image, or it is damaged")
    return pixels


def load_image(file: PathLike, is_color: bool = True) -> np.ndarray:
    with opened(as_path(file)) as source:
        if (pixels := image_codec.decode(source.file.read(), is_color)) is None:
            raise source.error("is not an image, or is damaged")
    return pixels


def resize_short(im: np.ndarray, size: int) -> np.ndarray:
    """Scales the image so that its shorter side is `size`."""
    height, width = (size * side // min(im.shape[:2]) for side in im.shape[:2])
    return image_codec.resize(im, height, width)


def to_chw(im: np.ndarray, order: Sequence[int] = (2, 0, 1)) -> np.ndarray:
    if im.ndim != len(order):
        raise ArgumentError(f"an image of shape {im.shape} cannot have its axes in the order {tuple(order)}")
    return im.transpose(order)


def _margins(im: np.ndarray, size: int) -> list[int]:
    if size > min(im.shape[:2]):
        raise ArgumentError(f"cannot crop {size} by {size} pixels from an image of {im.shape[0]} by {im.shape[1]}")
    return [side - size for side in im.shape[:2]]


def center_crop(im: np.ndarray, size: int, is_color: bool = True) -> np.ndarray:
    top, left = (margin // 2 for margin in _margins(im, size))
    return im[top : top + size, left : left + size]


def random_crop(im: np.ndarray, size: int, is_color: bool = True) -> np.ndarray:
    top, left = (np.random.randint(margin + 1) for margin in _margins(im, size))
    return im[top : top + size, left : left + size]


def left_right_flip(im: np.ndarray, is_color: bool = True) -> np.ndarray:
    return im[:, ::-1]


def simple_transform(
    im: np.ndarray,
    resize_size: int,
    crop_size: int,
    is_train: bool,
    is_color: bool = True,
    mean: ArrayLike | None = None,
) -> np.ndarray:
    """Resizes, crops and subtracts `mean`, giving float32 with channels first. Training crops and flips at random."""
    return cropped_for_network(resize_short(im, resize_size), crop_size, is_train, is_color, mean)


def cropped_for_network(
    im: np.ndarray, crop_size: int, is_train: bool, is_color: bool, mean: ArrayLike | None
) -> np.ndarray:
    im = (random_crop if is_train else center_crop)(im, crop_size)
    if is_train and not np.random.randint(2):
        im = left_right_flip(im)
    im = (to_chw(im) if im.ndim == 3 else im).astype(np.float32, order="C")
    if mean is not None:
        mean = np.asarray(mean, np.float32)
        try:
            im -= mean[:, None, None] if is_color and mean.ndim == 1 else mean
        except ValueError:
            raise ArgumentError(f"a mean of shape {mean.shape} does not fit an image of shape {im.shape}") from None
    return im


def load_and_transform(
    filename: PathLike,
    resize_size: int,
    crop_size: int,
    is_train: bool,
    is_color: bool = True,
    mean: ArrayLike | None = None,
) -> np.ndarray:
    return simple_transform(load_image(filename, is_color), resize_size, crop_size, is_train, is_color, mean)


def batch_images_from_tar(
    data_file: str, dataset_name: str, img2label: Mapping[str, object], num_per_batch: int = 1024
) -> str:
    """Pickles the named images in batches beside the archive, once. Returns a file that lists those batches."""
    folder, listing = as_path(f"{data_file}_batch"), f"{dataset_name}.txt"
    if not (folder / listing).exists():
        images, paths = tar_members(data_file, img2label.__contains__), list[str]()
        while batch := list(itertools.islice(images, num_per_batch)):
            fields = {"label": [img2label[name] for name, _ in batch], "data": [encoded for _, encoded in batch]}
            name = f"{dataset_name}/batch_{len(paths)}"
            save_files(folder, {name: functools.partial(pickle.dump, fields, protocol=2)})
            paths.append(f"{os.path.abspath(folder / name)}\n")
        # The list comes last, so an interrupted run starts again.
        save_files(folder, {listing: lambda file: file.write(os.fsencode("".join(paths)))})
    return str(folder / listing)
