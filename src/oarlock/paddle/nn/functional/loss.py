"""Losses. `reduction` is "mean", "sum" or "none"."""

from collections.abc import Callable

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import apply, choice
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid.layers import dice_loss, log_loss, npair_loss, softmax_with_cross_entropy, square_error_cost
from oarlock.paddle.nn._steps import (
    Name,
    binary,
    cast,
    indicator,
    rank,
    reduce_sum,
    reshape,
    size_of,
    squeeze,
    unary,
    unsqueeze,
)
from oarlock.paddle.nn.functional.activation import log_sigmoid, relu, sigmoid, softplus
from oarlock.paddle.nn.functional.distance import pairwise_distance

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "cosine_embedding_loss", "cross_entropy", "ctc_loss",
    "dice_loss", "hinge_embedding_loss", "hsigmoid_loss", "kl_div", "l1_loss", "log_loss", "margin_ranking_loss",
    "mse_loss", "multi_label_soft_margin_loss", "nll_loss", "npair_loss", "sigmoid_focal_loss", "smooth_l1_loss",
    "soft_margin_loss", "softmax_with_cross_entropy", "square_error_cost", "triplet_margin_loss",
    "triplet_margin_with_distance_loss",
]  # fmt: skip


def _reduce_loss(loss: Variable, reduction: str, name: Name = None) -> Variable:
    if choice("reduction", reduction, "mean", "sum", "none") == "none":
        return loss
    return unary("mean", loss, name) if reduction == "mean" else reduce_sum(loss, name=name)


def _weighted(loss: Variable, weight: Variable | None) -> Variable:
    return loss if weight is None else binary("mul", loss, weight)


def cross_entropy(
    input: Variable,
    label: Variable,
    weight: Variable | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    name: Name = None,
) -> Variable:
    """Computes the cross-entropy of logits, or without `use_softmax` of probabilities, against the labels.

    As in Paddle, an unweighted mean counts the ignored rows too if `ignore_index` is negative.
    """
    if soft_label and ignore_index > 0:
        raise ArgumentError("ignore_index cannot be used with soft labels")
    lacks_axis = rank(label) == rank(input) - 1
    label = unsqueeze(label, axis) if lacks_axis else label
    attrs = {"soft_label": soft_label, "ignore_index": ignore_index, "axis": axis, "use_softmax": use_softmax}
    loss = call("softmax_with_cross_entropy", {"Logits": input, "Label": label}, attrs)[1]
    row_weights = None
    if weight is not None and weight.spec.shape != (classes := input.spec.shape[axis],) and classes >= 0:
        raise ArgumentError(f"weight needs a value for each of {classes} classes, but is {weight.spec}")
    if weight is not None and soft_label:
        row_weights = reduce_sum(binary("mul", cast(label, weight.dtype), weight, axis % rank(label)), axis, keep=True)
    elif weight is not None:
        counted = label != ignore_index
        found = call("lookup_table_v2", {"W": reshape(weight, [-1, 1]), "Ids": label * indicator(counted, label)})
        row_weights = squeeze(found, -1) * indicator(counted, weight)
    loss = loss if row_weights is None else loss * row_weights
    if reduction == "mean" and (row_weights is not None or ignore_index >= 0):
        count = reduce_sum(indicator(label != ignore_index, loss) if row_weights is None else row_weights)
        return reduce_sum(loss) / (count + indicator(count == 0, count))
    return _reduce_loss(squeeze(loss, axis) if lacks_axis and reduction == "none" else loss, reduction, name)


def nll_loss(
    input: Variable,
    label: Variable,
    weight: Variable | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    name: Name = None,
) -> Variable:
    attrs = {"ignore_index": ignore_index, "reduction": choice("reduction", reduction, "mean", "sum", "none")}
    is_direct = rank(input) in (2, 4)
    inputs = (
        {"X": input, "Label": label}
        if is_direct
        else {"X": reshape(input, [0, 0, 1, -1]), "Label": reshape(label, [0, 1, -1])}
    )
    loss = apply("nll_loss", {**inputs, "Weight": weight}, attrs, name)[0]
    if is_direct or reduction != "none":
        return loss
    return reshape(loss, [0, *(size_of(label, axis) for axis in range(1, rank(label)))])


def mse_loss(input: Variable, label: Variable, reduction: str = "mean", name: Name = None) -> Variable:
    return _reduce_loss(unary("square", binary("sub", input, label)), reduction, name)


def l1_loss(input: Variable, label: Variable, reduction: str = "mean", name: Name = None) -> Variable:
    return _reduce_loss(unary("abs", binary("sub", input, label)), reduction, name)


def smooth_l1_loss(
    input: Variable, label: Variable, reduction: str = "mean", delta: float = 1.0, name: Name = None
) -> Variable:
    """Computes the Huber loss."""
    return _reduce_loss(call("huber_loss", {"X": input, "Y": label}, {"delta": delta})[1], reduction, name)


def kl_div(input: Variable, label: Variable, reduction: str = "mean", name: Name = None) -> Variable:
    if input.dtype != label.dtype:
        input, label = cast(input, "float64"), cast(label, "float64")
    loss = call("kldiv_loss", {"X": input, "Target": label}, {"reduction": "none"})
    return reduce_sum(loss) / size_of(input, 0) if reduction == "batchmean" else _reduce_loss(loss, reduction, name)


def binary_cross_entropy(
    input: Variable, label: Variable, weight: Variable | None = None, reduction: str = "mean", name: Name = None
) -> Variable:
    return _reduce_loss(_weighted(call("bce_loss", {"X": input, "Label": label}), weight), reduction, name)


def binary_cross_entropy_with_logits(
    logit: Variable,
    label: Variable,
    weight: Variable | None = None,
    reduction: str = "mean",
    pos_weight: Variable | None = None,
    name: Name = None,
) -> Variable:
    loss = call("sigmoid_cross_entropy_with_logits", {"X": logit, "Label": label})
    if pos_weight is not None:
        loss = loss * (binary("mul", label, pos_weight - 1) + 1)
    return _reduce_loss(_weighted(loss, weight), reduction, name)


def sigmoid_focal_loss(
    logit: Variable,
    label: Variable,
    normalizer: Variable | None = None,
    alpha: float = 0.25,
    gamma: float = 2.0,
    reduction: str = "sum",
    name: Name = None,
) -> Variable:
    chance = sigmoid(logit)
    miss = chance * (1 - label) + (1 - chance) * label
    loss = binary_cross_entropy_with_logits(logit, label, label * (2 * alpha - 1) + (1 - alpha), "none")
    loss = loss * unary("pow", miss, factor=gamma)
    return _reduce_loss(loss if normalizer is None else binary("div", loss, normalizer), reduction, name)


def ctc_loss(
    log_probs: Variable,
    labels: Variable,
    input_lengths: Variable,
    label_lengths: Variable,
    blank: int = 0,
    reduction: str = "mean",
    norm_by_times: bool = False,
) -> Variable:
    """Computes the CTC loss of unnormalized scores, time first. "mean" divides each loss by its label's length."""
    inputs = {"Logits": log_probs, "Label": labels, "LogitsLength": input_lengths, "LabelLength": label_lengths}
    loss = squeeze(call("warpctc", inputs, {"blank": blank, "norm_by_times": norm_by_times})[0], -1)
    return _reduce_loss(loss / label_lengths if reduction == "mean" else loss, reduction)


def hsigmoid_loss(
    input: Variable,
    label: Variable,
    num_classes: int,
    weight: Variable,
    bias: Variable | None = None,
    path_table: Variable | None = None,
    path_code: Variable | None = None,
    is_sparse: bool = False,
    name: Name = None,
) -> Variable:
    inputs = {"X": input, "W": weight, "Label": label, "PathTable": path_table, "PathCode": path_code, "Bias": bias}
    return apply("hierarchical_sigmoid", inputs, {"num_classes": num_classes, "is_sparse": is_sparse}, name)[0]


def margin_ranking_loss(
    input: Variable, other: Variable, label: Variable, margin: float = 0.0, reduction: str = "mean", name: Name = None
) -> Variable:
    return _reduce_loss(relu(binary("mul", binary("sub", other, input), label) + margin), reduction, name)


def soft_margin_loss(input: Variable, label: Variable, reduction: str = "mean", name: Name = None) -> Variable:
    return _reduce_loss(softplus(-input * label), reduction, name)


def multi_label_soft_margin_loss(
    input: Variable, label: Variable, weight: Variable | None = None, reduction: str = "mean", name: Name = None
) -> Variable:
    loss = _weighted(log_sigmoid(-input) * (label - 1) - log_sigmoid(input) * label, weight)
    return _reduce_loss(unary("reduce_mean", loss, dim=[-1]), reduction, name)


def _by_sign(label: Variable, if_alike: Variable, if_unlike: Variable) -> Variable:
    return if_alike * indicator(label == 1, if_alike) + relu(if_unlike) * indicator(label == -1, if_alike)


def hinge_embedding_loss(
    input: Variable, label: Variable, margin: float = 1.0, reduction: str = "mean", name: Name = None
) -> Variable:
    return _reduce_loss(_by_sign(label, input, margin - input), reduction, name)


def cosine_embedding_loss(
    input1: Variable, input2: Variable, label: Variable, margin: float = 0, reduction: str = "mean", name: Name = None
) -> Variable:
    first, second = (reduce_sum(x * x, -1) + 1e-11 for x in (input1, input2))
    cosine = reduce_sum(input1 * input2, -1) / unary("sqrt", first * second)
    return _reduce_loss(_by_sign(label, 1 - cosine, cosine - margin), reduction, name)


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
    return _reduce_loss(relu(near - far + margin), reduction, name)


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
