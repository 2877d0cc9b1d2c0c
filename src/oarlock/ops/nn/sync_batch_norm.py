"""Batch normalization over the batches of all the workers, with one exchange in each pass."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from oarlock.distributed import collectives, job
from oarlock.errors import UnsupportedError
from oarlock.ir.schema import Attributes, Canonical, lookup
from oarlock.kernels.layout import channels_first_view, packed, restore_view
from oarlock.kernels.nn.batch_norm import channel_moments, normalize
from oarlock.ops.define import gradient, op
from oarlock.ops.nn.batch_norm import SLOTS, TRAITS, Gradients, batch_norm, batch_norm_grad


def _exchanges(attrs: Attributes) -> bool:
    return not (attrs["is_test"] or attrs["use_global_stats"]) and job.current().size > 1


def _means_over_workers(x: Tensor, *sums: Tensor) -> Tensor:
    """Adds up the workers' per-channel sums, and divides by the number of values that they have in a channel."""
    count = torch.full_like(sums[0], x.numel() // x.shape[1], dtype=torch.float64)
    totals = collectives.all_reduce(torch.stack([count, *map(Tensor.double, sums)]))
    return totals[1:] / totals[0].clamp(min=1)


@op(f"sync_batch_norm: {SLOTS}", lookup("batch_norm").shape_rule, **TRAITS | {"effect": True})
def sync_batch_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
    is_test: bool = False,
    use_global_stats: bool = False,
    data_layout: str = "NCHW",
    wanted: Sequence[bool],
) -> tuple[Tensor | None, ...]:
    attrs: dict[str, Any] = {"is_test": is_test, "use_global_stats": use_global_stats, "data_layout": data_layout}
    if not _exchanges(attrs):
        return batch_norm(x, scale, bias, mean, variance, momentum=momentum, epsilon=epsilon, wanted=wanted, **attrs)
    x = packed(channels_first_view(x, data_layout))
    if not (x.shape[1],) == scale.shape == bias.shape == mean.shape == variance.shape:
        raise ValueError("the parameters must have one value for each channel")
    count = x.numel() // x.shape[1]
    own_mean, own_variance = map(Tensor.double, channel_moments(x) if count else [torch.zeros_like(mean)] * 2)
    first, second = _means_over_workers(x, count * own_mean, count * (own_variance + own_mean.square()))
    used_mean, used_variance = first.to(mean.dtype), (second - first.square()).clamp(min=0).to(mean.dtype)
    y, inverse_std = normalize(x, (scale, bias, used_mean, used_variance), epsilon, None, False)
    running = mean.lerp(used_mean, 1 - momentum), variance.lerp(used_variance, 1 - momentum)
    return *running, used_mean, inverse_std, restore_view(y, data_layout)


lookup("sync_batch_norm").canonical = Canonical(lookup("batch_norm"), unless=_exchanges)


@gradient("sync_batch_norm")
def sync_batch_norm_grad(
    x: Tensor,
    scale: Tensor,
    mean: Tensor,
    variance: Tensor,
    saved_mean: Tensor,
    saved_variance: Tensor,
    d_y: Tensor,
    *,
    epsilon: float,
    is_test: bool,
    use_global_stats: bool,
    data_layout: str,
    wanted: Sequence[bool],
) -> Gradients:
    """x gets the gradient of all the workers' losses. The parameters get this worker's share, like any others."""
    attrs: dict[str, Any] = {"is_test": is_test, "use_global_stats": use_global_stats, "data_layout": data_layout}
    if not _exchanges(attrs):
        statistics = mean, variance, saved_mean, saved_variance
        return batch_norm_grad(x, scale, *statistics, d_y, epsilon=epsilon, wanted=wanted, **attrs)
    if torch.is_grad_enabled() and (x.requires_grad or d_y.requires_grad or scale.requires_grad):
        raise UnsupportedError("sync_batch_norm has no second derivative when there are several workers")
    x, d_y = channels_first_view(x, data_layout), channels_first_view(d_y, data_layout)
    others, column = [0, *range(2, x.dim())], (-1, *[1] * (x.dim() - 2))
    normalized = (x - saved_mean.view(column)).mul_(saved_variance.view(column))
    d_scale, d_bias = (d_y * normalized).sum(others), d_y.sum(others, dtype=scale.dtype)
    slope, offset = _means_over_workers(x, d_scale, d_bias).to(scale.dtype)
    d_x = normalized.mul_(-slope.view(column)).sub_(offset.view(column)).add_(d_y)
    return restore_view(d_x.mul_((scale * saved_variance).view(column)).to(x.dtype), data_layout), d_scale, d_bias
