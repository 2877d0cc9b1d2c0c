"""Losses."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from oarlock.ir.types import Spec
from oarlock.kernels.dense import softmax_loss, softmax_loss_grad
from oarlock.kernels.tensors import check_ids
from oarlock.ops.activation import LOWEST_LOGIT
from oarlock.ops.define import fused, gradient, op
from oarlock.ops.shapes import alike, replaced, require, require_alike, same

_LARGEST_LOSS = 1e20  # Paddle's stand-in for the infinite loss of a probability of 0


# Labels that can index the scores, and which of them are to be ignored, if any may be.
Classes = tuple[Tensor, Tensor | None]


def _per_row_shape(x: Spec, label: Spec, *, soft_label: bool = False, axis: int = -1, **_: Any) -> Spec:
    loss = x.reshaped(*replaced(x.shape, axis, 1))
    if soft_label:
        require_alike(x, label)
    else:
        fits = loss.admits(label.shape) or x.reshaped(*replaced(x.shape, axis)).admits(label.shape)
        require(fits, f"expected labels of shape {list(loss.shape)}, but got {list(label.shape)}")
        return loss if label.rank == x.rank else x.reshaped(*replaced(x.shape, axis))
    return loss


def _classes(x: Tensor, label: Tensor, axis: int, ignore_index: int) -> Classes:
    expected = list(x.shape)
    may_ignore = check_ids(label, expected[axis], "label", ignore_index)
    expected[axis] = 1
    if label.dim() != len(expected):
        label = label.unsqueeze(axis)
    if list(label.shape) != expected:
        raise ValueError("there must be one label for each row")
    if label.dtype is not torch.int64:
        label = label.long()
    if not may_ignore:
        return label, None
    ignored = label == ignore_index
    return label.masked_fill(ignored, 0), ignored


def _zero_where(ignored: Tensor | None, x: Tensor) -> Tensor:
    return x if ignored is None else x.masked_fill(ignored, 0)


def _surprise(probability: Tensor) -> Tensor:
    return probability.log().neg_().clamp_max_(_LARGEST_LOSS)


@op("cross_entropy: X Label~ -> Y", _per_row_shape, lod="X")
def cross_entropy(x: Tensor, label: Tensor, *, soft_label: bool = False, ignore_index: int = -100) -> Tensor:
    if soft_label:
        require(x.shape == label.shape, "soft labels must have the shape of the input")
        return (label * _surprise(x)).sum(-1, keepdim=True)
    return cross_entropy2(x, label, ignore_index=ignore_index)[0]


def _cross_entropy2_shape(x: Spec, label: Spec, **_: Any) -> tuple[Spec, Spec]:
    return _per_row_shape(x, label), x.reshaped(*x.shape[:-1], 1)


@op(
    "cross_entropy2: X Label~ -> Y MatchX~ _Classes",
    _cross_entropy2_shape,
    lod="X",
    xshape=True,
    gradient_type="cross_entropy_grad2",
)
def cross_entropy2(x: Tensor, label: Tensor, *, ignore_index: int = -100) -> tuple[Tensor, Tensor, Classes]:
    indices, ignored = classes = _classes(x, label, -1, ignore_index)
    match = x.gather(-1, indices)
    loss = _surprise(match if ignored is None else match.masked_fill(ignored, 1))
    return loss if label.dim() == x.dim() else loss.squeeze(-1), _zero_where(ignored, match), classes


@gradient("cross_entropy2")
def cross_entropy2_grad(x: Tensor, classes: Classes, d_y: Tensor) -> Tensor:
    indices, ignored = classes
    slope = -d_y.reshape(indices.shape) / x.gather(-1, indices)
    return torch.zeros_like(x).scatter(-1, indices, _zero_where(ignored, slope))


def _logits_gradient(softmax: Tensor, classes: Classes, d_loss: Tensor, axis: int) -> Tensor:
    """(softmax - one_hot(label)) * d_loss."""
    indices, ignored = classes
    d_loss = _zero_where(ignored, d_loss if d_loss.dim() == indices.dim() else d_loss.unsqueeze(axis))
    return (softmax * d_loss).scatter_add_(axis, indices, -d_loss)


@fused("softmax_cross_entropy_grad: Softmax Classes Y@GRAD -> X@GRAD")
def softmax_cross_entropy_grad(softmax: Tensor, classes: Classes, d_y: Tensor) -> Tensor:
    return _logits_gradient(softmax, classes, d_y, -1)


def _softmax_loss_shape(logits: Spec, label: Spec, **attrs: Any) -> tuple[Spec, Spec]:
    require(label.rank == logits.rank, f"the labels must have {logits.rank} axes, like the logits")
    return logits, _per_row_shape(logits, label, **attrs)


@op("softmax_with_cross_entropy: Logits Label~ -> Softmax Loss", _softmax_loss_shape, lod="Logits")
def softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    *,
    soft_label: bool = False,
    ignore_index: int = -100,
    axis: int = -1,
    use_softmax: bool = True,
) -> tuple[Tensor, Tensor]:
    """Without `use_softmax`, the logits are probabilities already."""
    if use_softmax and not soft_label and (both := softmax_loss(logits, label, axis, ignore_index, LOWEST_LOGIT)):
        return both
    log_softmax = torch.log_softmax(logits, axis) if use_softmax else logits.log()
    if not soft_label and (loss := _unfloored_loss(log_softmax, label, axis, ignore_index)) is not None:
        return log_softmax.exp_(), loss
    floor = log_softmax.amax(axis, keepdim=True) + LOWEST_LOGIT
    if soft_label:
        require(logits.shape == label.shape, "soft labels must have the shape of the logits")
        loss = -(label * log_softmax.maximum(floor)).sum(axis, keepdim=True)
    else:
        classes, ignored = _classes(logits, label, axis, ignore_index)
        loss = _zero_where(ignored, -log_softmax.gather(axis, classes).maximum(floor))
    return log_softmax.exp_(), loss


def _unfloored_loss(log_softmax: Tensor, label: Tensor, axis: int, ignore_index: int) -> Tensor | None:
    """The usual case, in which `gather` checks the labels. None if any is wrong or ignored, or the floor may matter."""
    expected = list(log_softmax.shape)
    count, expected[axis] = expected[axis], 1
    if 0 <= ignore_index < count or list(label.shape) != expected or not label.is_cpu:
        return None
    try:
        picked = log_softmax.gather(axis, label)
        return -picked if picked.min().item() >= LOWEST_LOGIT else None
    except (IndexError, RuntimeError):
        return None


@gradient("softmax_with_cross_entropy")
def softmax_with_cross_entropy_grad(
    logits: Tensor,
    softmax: Tensor,
    label: Tensor,
    d_softmax: Tensor | None,
    d_loss: Tensor,
    *,
    soft_label: bool,
    ignore_index: int,
    axis: int,
    use_softmax: bool,
) -> Tensor:
    if not use_softmax and soft_label:
        found = -label * d_loss / logits
    elif not use_softmax:
        classes, ignored = _classes(logits, label, axis, ignore_index)
        slope = _zero_where(ignored, -d_loss / logits.gather(axis, classes))
        found = torch.zeros_like(logits).scatter(axis, classes, slope)
    elif soft_label:
        found = (softmax * label.sum(axis, keepdim=True) - label) * d_loss
    elif (fast := softmax_loss_grad(softmax, label, axis, ignore_index, d_loss)) is not None:
        found = fast
    else:
        found = _logits_gradient(softmax, _classes(softmax, label, axis, ignore_index), d_loss, axis)
    if d_softmax is None:
        return found
    return found + (softmax * (d_softmax - (d_softmax * softmax).sum(axis, keepdim=True)) if use_softmax else d_softmax)


@op("sigmoid_cross_entropy_with_logits: X Label~ -> Out", alike, lod="X")
def sigmoid_cross_entropy(x: Tensor, label: Tensor, *, normalize: bool = False, ignore_index: int = -100) -> Tensor:
    """A label is ignored by its whole part, and `normalize` counts all that differ from the index."""
    loss = functional.binary_cross_entropy_with_logits(x, label, reduction="none").where(
        label.trunc() != ignore_index, 0
    )
    return loss / (label != ignore_index).sum().clamp(min=1) if normalize else loss


@op("log_loss: Predicted Labels~ -> Loss", alike, lod="Predicted")
def log_loss(predicted: Tensor, labels: Tensor, *, epsilon: float = 1e-4) -> Tensor:
    require(predicted.shape == labels.shape, "the shapes must be the same")
    return -labels * (predicted + epsilon).log() - (1 - labels) * (1 - predicted + epsilon).log()


def _smooth_l1_shape(x: Spec, *others: Spec | None, **_: Any) -> tuple[Spec, Spec]:
    return alike(x, *others), x.reshaped(x.shape[0], 1)


@op("smooth_l1_loss: X Y InsideWeight?~ OutsideWeight?~ -> Diff~ Out", _smooth_l1_shape)
def smooth_l1_loss(
    x: Tensor, y: Tensor, inside: Tensor | None, outside: Tensor | None, *, sigma: float = 1.0
) -> tuple[Tensor, Tensor]:
    require(x.shape == y.shape, "the shapes must be the same")
    difference = x - y if inside is None else (x - y) * inside
    errors = functional.smooth_l1_loss(difference, torch.zeros_like(difference), reduction="none", beta=sigma**-2)
    return difference, (errors if outside is None else errors * outside).reshape(len(x), -1).sum(1, keepdim=True)


@op("huber_loss: X Y -> Residual~ Out", lambda x, y, **_: (alike(x, y), x), lod="X")
def huber_loss(x: Tensor, y: Tensor, *, delta: float = 1.0) -> tuple[Tensor, Tensor]:
    require(x.shape == y.shape, "the shapes must be the same")
    return y - x, functional.huber_loss(x, y, reduction="none", delta=delta)


def _kldiv_shape(x: Spec, target: Spec, *, reduction: str) -> Spec:
    require(reduction in ("none", "mean", "sum", "batchmean"), "reduction must be none, mean, sum or batchmean")
    require_alike(x, target)
    return x if reduction == "none" else x.reshaped(1)


@op("kldiv_loss: X Target~ -> Loss", _kldiv_shape)
def kldiv_loss(x: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    require(x.shape == target.shape, "the shapes must be the same")
    positive = target.clamp(min=0)
    loss = torch.xlogy(positive, positive) - positive * x
    if reduction == "none":
        return loss
    return loss.sum().reshape(1) / {"sum": 1, "mean": x.numel(), "batchmean": len(x)}[reduction]


@op("rank_loss: Left Right Label~ -> Out", alike)
def rank_loss(left: Tensor, right: Tensor, label: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(left - right, label, reduction="none")


@op("margin_rank_loss: X1 X2 Label~ -> Out Activated~", lambda *inputs, **_: (alike(*inputs),) * 2)
def margin_rank_loss(left: Tensor, right: Tensor, label: Tensor, *, margin: float = 0.0) -> tuple[Tensor, Tensor]:
    require(left.shape == right.shape == label.shape, "the shapes must be the same")
    loss = torch.relu(margin - label * (left - right))
    return loss, (loss > 0).to(loss.dtype)


@op("label_smooth: X PriorDist?~ -> Out", same, lod="X")
def label_smooth(x: Tensor, prior: Tensor | None, *, epsilon: float = 0.0, class_axis: int = -1) -> Tensor:
    return x * (1 - epsilon) + (epsilon / x.shape[class_axis] if prior is None else prior.reshape(-1) * epsilon)
