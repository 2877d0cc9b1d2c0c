"""Packs weights for `native/int8.cpp`, which adds four products in 16 bits, so that no such sum can overflow."""

import functools
from typing import NamedTuple

import numpy as np
import torch

from oarlock.kernels import native

LARGEST_SUM = 2**15 - 1
_CHANNELS, _DEPTH = 16, 8
_MOST_SPLIT = 0.2  # with more steps split than this, oneDNN is quicker
_MOST_SMALL_STEPS = 1024  # unless the layer is so small that calling it costs more


class Panels(NamedTuple):
    """Packed weights, as the kernel takes them.

    A panel is 16 output channels, and a step their weights for 8 input bytes.
    """

    weights: np.ndarray
    places: np.ndarray
    starts: np.ndarray
    totals: np.ndarray
    steps_and_bias: np.ndarray


def can_run() -> bool:
    return native.has("int8_convolve") and not _has_wider_instructions()


@functools.cache
def _has_wider_instructions() -> bool:
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx_vnni", "avx512_bw"))


def pack(levels: np.ndarray, steps: np.ndarray, bias: np.ndarray | None, highest: int) -> Panels | None:
    """Packs weights of shape [filters, height, width, channels].

    The sum of any two, times `highest`, must fit in 16 bits.
    """
    count, height = levels.shape[:2]
    rows = levels.reshape(count, height, -1)
    rows = np.pad(rows, [(0, -count % _CHANNELS), (0, 0), (0, -rows.shape[2] % _DEPTH)])
    # Panel, step, the step's two halves, and in each half 32 pairs. A pair is added to its like in the other half.
    blocks = rows.reshape(len(rows) // _CHANNELS, _CHANNELS, -1, 2, 4).transpose(0, 2, 3, 1, 4)
    blocks = blocks.reshape(*blocks.shape[:3], -1, 2)
    terms = [blocks[:, :, half, :, at].astype(np.int16) for half in (0, 1) for at in (0, 1)]
    worst = np.maximum(sum(each.clip(0) for each in terms), sum((-each).clip(0) for each in terms))
    overflows = worst.max(-1) > LARGEST_SUM // highest
    if overflows.mean() > _MOST_SPLIT and overflows.size > _MOST_SMALL_STEPS:
        return None

    # A step that could overflow becomes two, each with one half of the weights.
    copies = 1 + overflows.ravel()
    chosen = np.repeat(np.arange(overflows.size), copies)
    weights, second = blocks.reshape(overflows.size, 2, -1)[chosen], np.cumsum(copies)[overflows.ravel()] - 1
    weights[second - 1, 1] = weights[second, 0] = 0
    steps_and_bias = np.zeros((2, len(rows)), np.float32)
    steps_and_bias[0, :count], steps_and_bias[1, :count] = steps, 0 if bias is None else bias
    return Panels(
        torch.from_numpy(weights).view(len(chosen), -1).clone().numpy(),  # which aligns them to a cache line
        (chosen % overflows.shape[1]).astype(np.int32),
        np.cumsum([0, *copies.reshape(overflows.shape).sum(1)], dtype=np.int64),
        rows.sum((1, 2), dtype=np.int32),
        steps_and_bias,
    )
