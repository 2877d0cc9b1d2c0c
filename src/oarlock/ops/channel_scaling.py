"""The relatives of batch normalization, which scale and shift each channel."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from oarlock.ir.schema import TensorAttr, lookup
from oarlock.ir.types import Spec
from oarlock.ops.batch_norm import Gradients, batch_norm, batch_norm_grad
from oarlock.ops.define import gradient, op
from oarlock.ops.shapes import require, require_rank


def _require_vectors(channels: int, *parameters: Spec | None) -> None:
    for each in filter(None, parameters):
        require(each.admits((channels,)), f"the input has {channels} channels, but a parameter is {list(each.shape)}")


def _affine_shape(x: Spec, scale: Spec, bias: Spec, *, data_layout: str) -> Spec:
    _require_vectors(x.shape[1 if data_layout == "NCHW" else -1], scale, bias)
    return x


@op("affine_channel: X Scale Bias -> Out", _affine_shape, lod="X", layout="keeps", precision="widest")
def affine_channel(x: Tensor, scale: Tensor, bias: Tensor, *, data_layout: str = "AnyLayout") -> Tensor:
    shape = (x.shape[1], *[1] * (x.dim() - 2)) if data_layout == "NCHW" else x.shape[-1:]
    return torch.addcmul(bias.view(shape), x, scale.view(shape))


@op(
    "inplace_abn: X Scale Bias Mean~ Variance~ -> MeanOut~ VarianceOut~ SavedMean~ SavedVariance~ Y",
    lookup("batch_norm").shape_rule,
    lod="X",
    tensor_attrs={"momentum": TensorAttr("MomentumTensor")},
    fixed_attrs={"use_sync_bn": False, "trainable_statistics": False},
)
def activated_batch_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    activation: str = "",
    alpha: float = 0.1,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
    is_test: bool = False,
    use_global_stats: bool = False,
    data_layout: str = "NCHW",
    wanted: Sequence[bool],
) -> tuple[Tensor | None, ...]:
    require(activation in ("", "identity", "leaky_relu", "elu"), f"the activation '{activation}' is not supported")
    attrs: dict[str, Any] = {"is_test": is_test, "use_global_stats": use_global_stats, "data_layout": data_layout}
    *statistics, y = batch_norm(
        x, scale, bias, mean, variance, momentum=momentum, epsilon=epsilon, wanted=wanted, **attrs
    )
    return *statistics, y if activation in ("", "identity") else getattr(functional, activation)(y, alpha)


@gradient("inplace_abn")
def activated_batch_norm_grad(
    x: Tensor,
    scale: Tensor,
    mean: Tensor,
    variance: Tensor,
    saved_mean: Tensor,
    saved_variance: Tensor,
    y: Tensor,
    d_y: Tensor,
    *,
    activation: str,
    alpha: float,
    epsilon: float,
    is_test: bool,
    use_global_stats: bool,
    data_layout: str,
    wanted: Sequence[bool],
) -> Gradients:
    if activation in ("leaky_relu", "elu"):
        d_y = torch.where(y > 0, d_y, d_y * (y + alpha if activation == "elu" else alpha))
    attrs: dict[str, Any] = {"is_test": is_test, "use_global_stats": use_global_stats, "data_layout": data_layout}
    statistics = mean, variance, saved_mean, saved_variance
    return batch_norm_grad(x, scale, *statistics, d_y, epsilon=epsilon, wanted=wanted, **attrs)


def _data_norm_shape(x: Spec, size: Spec, *others: Spec | None, slot_dim: int, **_: Any) -> tuple[Spec, Spec, Spec]:
    require_rank(x, 2)
    _require_vectors(x.shape[1], size, *others)
    require(slot_dim <= 0 or size.shape[0] % slot_dim == 0, f"{size.shape[0]} columns make no slots of {slot_dim}")
    return size, size, x


def _shown(x: Tensor, slot_dim: int) -> Tensor:
    """1 for each value, except in the slots whose first value, the count of showings, is 0."""
    if slot_dim <= 0:
        return torch.ones_like(x)
    return (x[:, ::slot_dim].abs() >= 1e-7).repeat_interleave(slot_dim, 1).to(x.dtype)


@op("data_norm: X BatchSize BatchSum BatchSquareSum scale_w? bias? -> Means~ Scales~ Y", _data_norm_shape, lod="X")
def data_norm(
    x: Tensor,
    size: Tensor,
    total: Tensor,
    squares: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    *,
    epsilon: float = 1e-4,
    slot_dim: int = -1,
    enable_scale_and_shift: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    means, scales = total / size, (size / squares).sqrt()
    y = (x - means) * scales
    if enable_scale_and_shift:
        if weight is None or bias is None:
            raise ValueError("enable_scale_and_shift needs the inputs scale_w and bias")
        y = y * weight + bias
    return means, scales, y * _shown(x, slot_dim) if slot_dim > 0 else y


@gradient("data_norm")
def data_norm_grad(
    x: Tensor,
    weight: Tensor | None,
    means: Tensor,
    scales: Tensor,
    d_y: Tensor,
    *,
    epsilon: float,
    slot_dim: int,
    enable_scale_and_shift: bool,
) -> Gradients:
    """In place of their gradients the three summaries get the batch's own, for the optimizer to add up."""
    shown, centred = _shown(x, slot_dim), x - means
    size, total, squares = shown.sum(0), (x * shown).sum(0), (centred.square() * shown).sum(0)
    divisor = size.clamp(min=1) if slot_dim > 0 else 1
    summaries = size / divisor, total / divisor, squares / divisor + size * epsilon
    if not enable_scale_and_shift or weight is None:
        return d_y * scales, *summaries, None, None
    d_y = d_y * shown
    return d_y * scales * weight, *summaries, (d_y * centred * scales).sum(0), d_y.sum(0)
