"""The losses that only dygraph's layer classes apply."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from oarlock.ir.attributes import Long
from oarlock.ir.types import Spec
from oarlock.kernels.tensors import check_ids
from oarlock.ops.define import gradient, op
from oarlock.ops.shapes import alike, replaced, require


@op("bce_loss: X Label~ -> Out", alike, lod="X")
def bce_loss(x: Tensor, label: Tensor) -> Tensor:
    require(x.shape == label.shape, "the shapes must be the same")
    require(not ((x < 0) | (x > 1)).any(), "X must hold probabilities, from 0 to 1")
    return functional.binary_cross_entropy(x, label, reduction="none")


@gradient("bce_loss")
def bce_loss_grad(x: Tensor, label: Tensor, d_out: Tensor) -> Tensor:
    return d_out * (x - label) / (x * (1 - x)).clamp(min=1e-12)


def _nll_shape(x: Spec, label: Spec, weight: Spec | None, *, reduction: str, **_: Any) -> tuple[Spec, Spec]:
    require(reduction in ("none", "mean", "sum"), "reduction must be none, mean or sum")
    require(x.rank > 1, "X needs an axis of classes after the first")
    each = x.reshaped(*replaced(x.shape, 1))
    require(label.admits(each.shape) or label.admits((*each.shape, 1)), f"Label must be {list(each.shape)}")
    require(weight is None or weight.admits(x.shape[1:2]), "Weight must have one value for each class")
    return each if reduction == "none" else x.reshaped(1), x.reshaped(1)


@op("nll_loss: X Label~ Weight?~ -> Out Total_weight~", _nll_shape)
def nll_loss(
    x: Tensor, label: Tensor, weight: Tensor | None, *, ignore_index: Long = -100, reduction: str = "mean"
) -> tuple[Tensor, Tensor]:
    """-weight[label] * x[label], with the classes along axis 1. The mean divides by the sum of those weights."""
    label = label.squeeze(-1) if label.dim() == x.dim() else label
    require(label.shape == replaced(x.shape, 1) and not label.is_floating_point(), "Label must hold a class for each")
    counted = label != ignore_index
    classes = (label * counted).long()
    check_ids(classes, x.shape[1], "label")
    weights = counted.to(x.dtype) if weight is None else weight[classes] * counted
    losses, total = torch.where(counted, -x.gather(1, classes.unsqueeze(1)).squeeze(1), 0) * weights, weights.sum()
    if reduction == "none":
        return losses, x.new_zeros(1)
    return (losses.sum() / (torch.where(total == 0, 1, total) if reduction == "mean" else 1)).reshape(1), total.reshape(
        1
    )
