"""Decoding and resizing: by OpenCV, as in Paddle, or without it by Pillow and NumPy, which follow its conventions."""

import functools
import io
from types import ModuleType

import numpy as np

from oarlock.frontend.optional_libraries import MissingLibraryError, optional_library


@functools.cache
def opencv() -> ModuleType | None:
    try:
        return optional_library("cv2", "opencv-python-headless", "reading images")
    except MissingLibraryError:
        return None


def decode(encoded: bytes, is_color: bool) -> np.ndarray | None:
    """Decodes an image to 8-bit BGR or grey pixels, rotated as its EXIF data says. Returns None if it is no image."""
    if cv2 := opencv():
        return cv2.imdecode(np.frombuffer(encoded, np.uint8), int(bool(is_color))) if encoded else None
    pillow, operations = (optional_library(f"PIL.{name}", "pillow", "reading images") for name in ("Image", "ImageOps"))
    try:
        with pillow.open(io.BytesIO(encoded)) as file:
            if not is_color:
                file.draft("L", None)  # a JPEG file's own luminance
            picture = operations.exif_transpose(file)
    except (OSError, SyntaxError):
        return None
    if picture.mode.startswith("I"):  # 16 bits, which Pillow would clip
        picture = pillow.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    picture.info.pop("transparency", None)
    if is_color:
        return np.asarray(picture.convert("RGB"))[..., ::-1].copy()
    if file.format == "PNG":  # libpng rounds luminance down
        return (np.asarray(picture.convert("RGB")) @ [9797, 19234, 3737] >> 15).astype(np.uint8)
    return np.array(picture.convert("L"))


def resize(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resizes bicubically, as OpenCV does. Pillow's filter differs enough to change a trained model's results."""
    if cv2 := opencv():
        return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_CUBIC)
    if pixels.shape[2:] == (1,):
        pixels = pixels[..., 0]
    resized = _resample(_resample(pixels, height).swapaxes(0, 1), width).swapaxes(0, 1)
    if pixels.dtype.kind in "iu":
        limits = np.iinfo(pixels.dtype)
        resized = resized.round().clip(limits.min, limits.max)
    return resized.astype(pixels.dtype, order="C")


def _resample(rows: np.ndarray, count: int) -> np.ndarray:
    """Keys's cubic convolution along the first axis, with a = -0.75 and the edges repeated."""
    centres = (np.arange(count) + 0.5) * (len(rows) / count) - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)[:, None]
    x = np.abs(taps - centres).astype(np.float32)
    weights = np.where(x <= 1, (1.25 * x - 2.25) * x * x + 1, -0.75 * (x - 1) * (x - 2) ** 2)
    return np.einsum("tn,tn...->n...", weights, rows[taps.clip(0, len(rows) - 1)])
