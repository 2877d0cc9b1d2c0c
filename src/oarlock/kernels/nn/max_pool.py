"""Max pooling with symmetric padding, which also gives the index of each maximum."""

from collections.abc import Sequence

import torch
from torch import Tensor

from oarlock.kernels import native
from oarlock.kernels.layout import channels_last, has_channels_last, new_images

aten = torch.ops.aten
_FEWEST_CHANNELS = 4

Ints = Sequence[int]


def max_pool(x: Tensor, size: Ints, strides: Ints, padding: Ints) -> tuple[Tensor, Tensor]:
    if _is_native(x, size, strides, padding):
        counts = [(n + 2 * pad - k) // step + 1 for n, k, step, pad in zip(x.shape[2:], size, strides, padding)]
        if min(counts) > 0:
            out = new_images(x, x.shape[0], x.shape[1], *counts)
            indices = torch.empty_like(out, dtype=torch.int32)
            native.call("max_pool", x, size, strides, padding, out, indices)
            return out, indices
    pool = aten.max_pool2d_with_indices if x.dim() == 4 else aten.max_pool3d_with_indices
    return pool.default(x, size, strides, padding)


def max_pool_grad(d_out: Tensor, x: Tensor, size: Ints, strides: Ints, padding: Ints, indices: Tensor) -> Tensor:
    if indices.dtype is torch.int32 and native.can_use_kernel(d_out):
        d_x = new_images(d_out, *x.shape)
        native.call("max_pool_grad", channels_last(d_out), indices, size, strides, padding, d_x)
        return d_x
    spread = aten.max_pool2d_with_indices_backward if x.dim() == 4 else aten.max_pool3d_with_indices_backward
    return spread.default(d_out, x, size, strides, padding, [1] * len(size), False, indices.long())


def _is_native(x: Tensor, size: Ints, strides: Ints, padding: Ints) -> bool:
    if not (x.dim() == 4 and native.can_use_kernel(x) and x.shape[1] >= _FEWEST_CHANNELS and has_channels_last(x)):
        return False
    return len(size) == len(strides) == len(padding) == 2 and min(*size, *strides) > 0 <= min(padding)
