"""The statistics that batch normalization needs."""

import functools

import torch
from torch import Tensor

_NARROWEST_ROW, _WIDEST_ROW = 1024, 16384
_SHORTEST_CHAIN, _LONGEST_CHAIN = 128, 512


def channel_moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and biased variance of each channel, which is axis 1.

    When channels come last, ATen adds up each one in a single float32 chain. That loses four digits on a batch of
    images, enough to move values across a ReLU, and few channels leave its vectors half empty. Treating several
    pixels as one wide pixel shortens the chains and fills the vectors.
    """
    channels, pixels = x.shape[1], x.movedim(1, -1)
    copies = _copies(x.numel() // channels, channels) if x.is_cpu and pixels.is_contiguous() else 1
    if copies == 1:
        return torch.batch_norm_update_stats(x, None, None, 0)
    means, variances = torch.batch_norm_update_stats(pixels.view(-1, copies * channels), None, None, 0)
    mean, between = torch.batch_norm_update_stats(means.view(copies, channels), None, None, 0)
    return mean, between.add_(variances.view(copies, channels).sum(0), alpha=1 / copies)


@functools.lru_cache(maxsize=256)
def _copies(pixels: int, channels: int) -> int:
    """How many pixels to put side by side. A short chain is accurate as it is."""
    wanted = max(_NARROWEST_ROW // channels, pixels // _LONGEST_CHAIN)
    most = min(wanted, _WIDEST_ROW // channels, pixels // _SHORTEST_CHAIN)
    return next((count for count in range(most, 1, -1) if pixels % count == 0), 1)
