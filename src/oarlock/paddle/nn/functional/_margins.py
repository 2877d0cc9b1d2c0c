"""Losses that ask for a margin between scores or distances."""

from collections.abc import Callable

from oarlock.distributed import job
from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.frontend.layers.common import without_gradient
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.nn._steps import (
    Name,
    binary,
    cast,
    clamp_min,
    indicator,
    reduce_loss,
    reduce_sum,
    require_rank,
    reshape,
    size_of,
    unary,
    weighted,
)
from oarlock.paddle.nn.functional.activation import log_sigmoid, relu, softplus
from oarlock.paddle.nn.functional.distance import pairwise_distance
from oarlock.paddle.nn.functional.input import one_hot
from oarlock.paddle.tensor import arange, argsort, cumsum, gather, randperm, scatter, zeros

__all__ = [
    "class_center_sample", "cosine_embedding_loss", "hinge_embedding_loss", "margin_cross_entropy",
    "margin_ranking_loss", "multi_label_soft_margin_loss", "multi_margin_loss", "soft_margin_loss",
    "triplet_margin_loss", "triplet_margin_with_distance_loss",
]  # fmt: skip


def margin_ranking_loss(
    input: Variable, other: Variable, label: Variable, margin: float = 0.0, reduction: str = "mean", name: Name = None
) -> Variable:
    return reduce_loss(relu(binary("mul", binary("sub", other, input), label) + margin), reduction, name)


def soft_margin_loss(input: Variable, label: Variable, reduction: str = "mean", name: Name = None) -> Variable:
    return reduce_loss(softplus(-input * label), reduction, name)


def multi_label_soft_margin_loss(
    input: Variable, label: Variable, weight: Variable | None = None, reduction: str = "mean", name: Name = None
) -> Variable:
    loss = weighted(log_sigmoid(-input) * (label - 1) - log_sigmoid(input) * label, weight)
    return reduce_loss(unary("reduce_mean", loss, dim=[-1]), reduction, name)


def _by_sign(label: Variable, if_alike: Variable, if_unlike: Variable) -> Variable:
    return if_alike * indicator(label == 1, if_alike) + relu(if_unlike) * indicator(label == -1, if_alike)


def hinge_embedding_loss(
    input: Variable, label: Variable, margin: float = 1.0, reduction: str = "mean", name: Name = None
) -> Variable:
    return reduce_loss(_by_sign(label, input, margin - input), reduction, name)


def cosine_embedding_loss(
    input1: Variable, input2: Variable, label: Variable, margin: float = 0, reduction: str = "mean", name: Name = None
) -> Variable:
    first, second = (reduce_sum(x * x, -1) + 1e-11 for x in (input1, input2))
    cosine = reduce_sum(input1 * input2, -1) / unary("sqrt", first * second)
    return reduce_loss(_by_sign(label, 1 - cosine, cosine - margin), reduction, name)


def triplet_margin_with_distance_loss(
    input: Variable,
    positive: Variable,
    negative: Variable,
    distance_function: Callable[[Variable, Variable], Variable] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
    name: Name = None,
) -> Variable:
    distance = pairwise_distance if distance_function is None else distance_function
    near, far = distance(input, positive), distance(input, negative)
    if swap:
        far = binary("min", far, distance(positive, negative))
    return reduce_loss(relu(near - far + margin), reduction, name)


def triplet_margin_loss(
    input: Variable,
    positive: Variable,
    negative: Variable,
    margin: float = 1.0,
    p: float = 2,
    epsilon: float = 1e-6,
    swap: bool = False,
    reduction: str = "mean",
    name: Name = None,
) -> Variable:
    def distance(x: Variable, y: Variable) -> Variable:
        return pairwise_distance(x, y, p, epsilon)

    return triplet_margin_with_distance_loss(input, positive, negative, distance, margin, swap, reduction, name)


def _label_mask(label: Variable, scores: Variable) -> Variable:
    return cast(one_hot(reshape(label, [-1]), size_of(scores, 1)), scores.dtype)


def multi_margin_loss(
    input: Variable,
    label: Variable,
    p: int = 1,
    margin: float = 1.0,
    weight: Variable | None = None,
    reduction: str = "mean",
    name: Name = None,
) -> Variable:
    """Sums max(0, weight[label] * (margin - input[label] + input[j])) ^ p over the other classes j, over their count.

    Differs: With a weight and a `p` other than 1, the loss has one value for each row, with no term for the label.
    """
    require_rank("multi_margin_loss", input, 2)
    chosen = _label_mask(label, input)
    gaps = margin - reduce_sum(input * chosen, 1, keep=True) + input
    if weight is not None:
        gaps = gaps * reduce_sum(binary("mul", chosen, weight), 1, keep=True)
    loss = unary("reduce_mean", unary("pow", relu(gaps), factor=p) * (1 - chosen), dim=[1])
    return reduce_loss(loss, reduction, name)


def _require_all_classes(function: str, group: object) -> None:
    if group is not False and getattr(group, "nranks", job.current().size) > 1:
        advice = "Pass group=False if each worker has all the classes."
        raise UnsupportedError(f"{function} cannot split the classes among several workers", advice)


def margin_cross_entropy(
    logits: Variable,
    label: Variable,
    margin1: float = 1.0,
    margin2: float = 0.5,
    margin3: float = 0.0,
    scale: float = 64.0,
    group: object = None,
    return_softmax: bool = False,
    reduction: str | None = "mean",
) -> Variable | tuple[Variable, Variable]:
    """The cross-entropy of scaled cosines, where the label's cos(t) becomes cos(margin1 * t + margin2) - margin3.

    Raises: With several workers unless `group` is False, since the classes cannot be split among them.
    """
    _require_all_classes("margin_cross_entropy", group)
    require_rank("margin_cross_entropy", logits, 2)
    chosen = _label_mask(label, logits)
    own = changed = reduce_sum(logits * chosen, 1, keep=True)
    if (margin1, margin2) != (1, 0):
        changed = unary("cos", unary("acos", own) * margin1 + margin2)
    scores = (logits + chosen * (changed - margin3 - own)) * scale
    softmax, loss = call("softmax_with_cross_entropy", {"Logits": scores, "Label": reshape(label, [-1, 1])})
    loss = reduce_loss(loss, reduction or "none")
    return (loss, softmax) if return_softmax else loss


def class_center_sample(
    label: Variable, num_classes: int, num_samples: int, group: object = None
) -> tuple[Variable, Variable]:
    """Takes the classes in `label`, in order, and then random others until there are `num_samples`.

    Returns each label's position among those classes, and the classes.

    Raises: With several workers unless `group` is False, since the classes cannot be split among them.
    """
    _require_all_classes("class_center_sample", group)
    require_rank("class_center_sample", label, 1)
    if num_samples > num_classes:
        raise ArgumentError(f"{num_samples} samples cannot be drawn from {num_classes} classes")
    present = scatter(zeros([num_classes], "int64"), label, cast(label, "int64") * 0 + 1)
    priority = present * arange(num_classes) + (1 - present) * (num_classes + randperm(num_classes))
    count = clamp_min(reshape(reduce_sum(present), [1]), num_samples)
    positions, classes = gather(cumsum(present) - 1, label), gather(argsort(priority), arange(count))
    return without_gradient(cast(positions, label.dtype)), without_gradient(cast(classes, label.dtype))
