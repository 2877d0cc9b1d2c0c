"""Handwritten digits. A sample is 784 float32 pixels in [-1, 1] and a label."""

import gzip
import math
from collections.abc import Iterator

import numpy as np

from oarlock.errors import FormatError
from oarlock.ir.aliases import PathLike, Reader
from oarlock.paddle.dataset import common
from oarlock.storage.archives import archive

__all__ = ["test", "train"]

URL_PREFIX = "https://dataset.bj.bcebos.com/mnist/"
TRAIN_IMAGE_URL, TRAIN_IMAGE_MD5 = f"{URL_PREFIX}train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"
TRAIN_LABEL_URL, TRAIN_LABEL_MD5 = f"{URL_PREFIX}train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"
TEST_IMAGE_URL, TEST_IMAGE_MD5 = f"{URL_PREFIX}t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"
TEST_LABEL_URL, TEST_LABEL_MD5 = f"{URL_PREFIX}t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"


def _read_idx(path: PathLike, axes: int) -> np.ndarray:
    with archive(path) as file:
        content = gzip.decompress(file.read())
    start = 4 + 4 * axes
    if content[:4] != bytes([0, 0, 8, axes]) or len(content) < start:
        raise FormatError(f"{path} is not an IDX file of {'labels' if axes == 1 else 'images'}")
    shape = np.frombuffer(content, ">u4", axes, 4).tolist()
    if len(content) - start < math.prod(shape):
        raise FormatError(f"{path} is cut short: it should hold {shape[0]} items")
    return np.frombuffer(content, np.uint8, math.prod(shape), start).reshape(shape)


def read_digits(image_filename: PathLike, label_filename: PathLike) -> tuple[np.ndarray, list[int]]:
    """The images, as uint8 [count, rows, columns], and their labels."""
    images, labels = _read_idx(image_filename, 3), _read_idx(label_filename, 1).tolist()
    if len(images) != len(labels):
        raise FormatError(f"{image_filename} has {len(images)} images, but {label_filename} {len(labels)} labels")
    return images, labels


def reader_creator(image_filename: str, label_filename: str, buffer_size: int) -> Reader[tuple[np.ndarray, int]]:
    def reader() -> Iterator[tuple[np.ndarray, int]]:
        images, labels = read_digits(image_filename, label_filename)
        images = images.reshape(len(images), math.prod(images.shape[1:]))
        step = max(buffer_size, 1)
        for start in range(0, len(labels), step):
            yield from zip(images[start : start + step].astype(np.float32) / 255 * 2 - 1, labels[start : start + step])

    return reader


def train() -> Reader[tuple[np.ndarray, int]]:
    images = common.download(TRAIN_IMAGE_URL, "mnist", TRAIN_IMAGE_MD5)
    return reader_creator(images, common.download(TRAIN_LABEL_URL, "mnist", TRAIN_LABEL_MD5), 100)


def test() -> Reader[tuple[np.ndarray, int]]:
    images = common.download(TEST_IMAGE_URL, "mnist", TEST_IMAGE_MD5)
    return reader_creator(images, common.download(TEST_LABEL_URL, "mnist", TEST_LABEL_MD5), 100)


def fetch() -> None:
    train()
    test()
