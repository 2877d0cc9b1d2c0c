"""Fourier transforms, and cutting a signal into overlapping frames."""

import torch
from torch import Tensor

from oarlock.ir.attributes import Long, Longs
from oarlock.ir.types import COMPLEX, FLOATING, REAL_PART, Spec, complex_of
from oarlock.ops.define import op
from oarlock.ops.shapes import replaced, require

_OPPOSITE = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


def _c2c_shape(x: Spec, **_: object) -> Spec:
    require(x.dtype in COMPLEX, f"expected complex numbers, but got {x}")
    return x


def _r2c_shape(x: Spec, *, axes: Longs, onesided: bool, **_: object) -> Spec:
    require(x.dtype in FLOATING, f"expected real numbers, but got {x}")
    size = x.shape[axes[-1]]
    return Spec(replaced(x.shape, axes[-1], size // 2 + 1 if onesided and size >= 0 else size), complex_of(x.dtype))


def _c2r_shape(x: Spec, *, axes: Longs, last_dim_size: int, **_: object) -> Spec:
    size = _c2c_shape(x).shape[axes[-1]]
    return Spec(replaced(x.shape, axes[-1], last_dim_size or max(2 * (size - 1), -1)), REAL_PART[x.dtype])


@op("fft_c2c: X -> Out", _c2c_shape)
def fft_c2c(x: Tensor, *, axes: Longs = (), normalization: str = "backward", forward: bool = True) -> Tensor:
    return (torch.fft.fftn if forward else torch.fft.ifftn)(x, dim=axes, norm=normalization)


@op("fft_r2c: X -> Out", _r2c_shape)
def fft_r2c(
    x: Tensor, *, axes: Longs = (), normalization: str = "backward", forward: bool = True, onesided: bool = True
) -> Tensor:
    require(not x.is_complex(), "expected real numbers")
    transform = torch.fft.rfftn if onesided else torch.fft.fftn
    if forward:
        return transform(x, dim=axes, norm=normalization)
    return transform(x, dim=axes, norm=_OPPOSITE[normalization]).conj_physical()


@op("fft_c2r: X -> Out", _c2r_shape)
def fft_c2r(
    x: Tensor, *, axes: Longs = (), normalization: str = "backward", forward: bool = True, last_dim_size: Long = 0
) -> Tensor:
    sizes = [*(x.shape[axis] for axis in axes[:-1]), last_dim_size or 2 * (x.shape[axes[-1]] - 1)]
    if forward:
        x, normalization = x.conj_physical(), _OPPOSITE[normalization]
    return torch.fft.irfftn(x, sizes, axes, normalization)


def _frames_shape(x: Spec, *, frame_length: int, hop_length: int, axis: int) -> Spec:
    size = x.shape[axis]
    require(size < 0 or size >= frame_length, f"a frame of {frame_length} does not fit in a signal of {size}")
    count = -1 if size < 0 else 1 + (size - frame_length) // hop_length
    return x.reshaped(*replaced(x.shape, axis, *((count, frame_length) if axis == 0 else (frame_length, count))))


@op("frame: X -> Out", _frames_shape, view=True)
def frame(x: Tensor, *, frame_length: int = 1, hop_length: int = 1, axis: int = -1) -> Tensor:
    """Axis -1 becomes [frame_length, frames], and axis 0 becomes [frames, frame_length]."""
    require(x.shape[axis] >= frame_length, f"a frame of {frame_length} does not fit in a signal of {x.shape[axis]}")
    return x.unfold(axis, frame_length, hop_length).movedim(-1, 1 if axis == 0 else -2).contiguous()


def _signal_shape(x: Spec, *, hop_length: int, axis: int) -> Spec:
    require(x.rank >= 2, f"expected frames, which take two axes, but got {x}")
    count, length = x.shape[:2] if axis == 0 else x.shape[:-3:-1]
    size = -1 if min(count, length) < 0 else (count - 1) * hop_length + length
    return x.reshaped(size, *x.shape[2:]) if axis == 0 else x.reshaped(*x.shape[:-2], size)


@op("overlap_add: X -> Out", _signal_shape)
def overlap_add(x: Tensor, *, hop_length: int = 1, axis: int = -1) -> Tensor:
    """Undoes the layout of `frame`, adding up where frames overlap."""
    frames = x.movedim((0, 1), (-2, -1)) if axis == 0 else x.mT
    *batch, count, length = frames.shape
    size = (count - 1) * hop_length + length
    places = torch.arange(size, device=x.device).unfold(0, length, hop_length).flatten()
    return x.new_zeros(*batch, size).index_add(-1, places, frames.flatten(-2)).movedim(-1, axis).contiguous()
