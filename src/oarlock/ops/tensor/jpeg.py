"""Decoding a JPEG file's bytes."""

import io

import numpy as np
import torch
from torch import Tensor

from oarlock.ir.types import Spec, VarType
from oarlock.kernels.tensors import to_numpy
from oarlock.ops.define import op
from oarlock.ops.shapes import require

_CHANNELS = {"unchanged": -1, "gray": 1, "rgb": 3}


def _picture_shape(x: Spec, *, mode: str) -> Spec:
    require(mode in _CHANNELS, f"mode must be 'unchanged', 'gray' or 'rgb', but got {mode!r}")
    require(x.dtype == VarType.UINT8, "the input must be a file's bytes, as uint8")
    return x.reshaped(_CHANNELS[mode], -1, -1)


@op("decode_jpeg: X~ -> Out~", _picture_shape, grad=False)
def decode_jpeg(x: Tensor, *, mode: str = "unchanged") -> Tensor:
    from PIL import Image  # it would slow every start

    try:
        with Image.open(io.BytesIO(to_numpy(x).tobytes()), formats=["JPEG"]) as picture:
            is_grey = mode == "gray" or (mode == "unchanged" and picture.mode == "L")
            picture.draft("L" if is_grey else "RGB", None)  # grey is the file's own luminance
            pixels = np.atleast_3d(np.asarray(picture.convert("L" if is_grey else "RGB")))
    except OSError:
        raise ValueError("the bytes are not a whole JPEG file") from None
    return torch.tensor(pixels.transpose(2, 0, 1).copy(), device=x.device)
