"""The choice between Pillow's images and OpenCV's arrays, and opening a file as either."""

import os
from types import ModuleType

import numpy as np
from PIL import Image

from oarlock.frontend.layers.common import choice
from oarlock.frontend.optional_libraries import optional_library
from oarlock.ir.aliases import PathLike
from oarlock.ir.variable import Variable
from oarlock.paddle.tensor import to_tensor

__all__ = ["get_image_backend", "image_load", "set_image_backend"]

_BACKENDS = ("pil", "cv2", "tensor")
_backend = "pil"


def opencv() -> ModuleType:
    return optional_library("cv2", "opencv-python-headless", "working on an image as an array")


def set_image_backend(backend: str) -> None:
    """Chooses what the data sets and `image_load` give: "pil", "cv2" or "tensor"."""
    global _backend
    _backend = choice("backend", backend, *_BACKENDS)


def get_image_backend() -> str:
    return _backend


def image_load(path: PathLike, backend: str | None = None) -> Image.Image | np.ndarray | Variable | None:
    """Opens an image. With "cv2" it is a BGR array, or None for a file that OpenCV cannot read.

    Differs: With "tensor" it is uint8 RGB, channels first. Paddle returns None.
    """
    backend = choice("backend", backend or _backend, *_BACKENDS)
    if backend == "cv2":
        return opencv().imread(os.fspath(path))
    if backend == "pil":
        return Image.open(path)
    with Image.open(path) as picture:
        return to_tensor(np.asarray(picture.convert("RGB")).transpose(2, 0, 1))
