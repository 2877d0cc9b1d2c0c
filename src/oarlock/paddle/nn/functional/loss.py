"""Losses. `reduction` is "mean", "sum" or "none"."""

import math

from oarlock import settings
from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import apply, choice, without_gradient
from oarlock.ir.dispatch import call, current_builder
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid.layers import dice_loss, log_loss, npair_loss, square_error_cost
from oarlock.paddle.nn._steps import (
    Name,
    binary,
    cast,
    clamp_min,
    indicator,
    rank,
    reduce_loss,
    reduce_sum,
    reshape,
    size_of,
    squeeze,
    unary,
    unsqueeze,
    weighted,
)
from oarlock.paddle.nn.functional._margins import (
    cosine_embedding_loss,
    hinge_embedding_loss,
    margin_cross_entropy,
    margin_ranking_loss,
    multi_label_soft_margin_loss,
    multi_margin_loss,
    soft_margin_loss,
    triplet_margin_loss,
    triplet_margin_with_distance_loss,
)
from oarlock.paddle.nn.functional.activation import relu, sigmoid
from oarlock.paddle.tensor import arange

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "cosine_embedding_loss", "cross_entropy", "ctc_loss",
    "dice_loss", "gaussian_nll_loss", "hinge_embedding_loss", "hsigmoid_loss", "kl_div", "l1_loss", "log_loss",
    "margin_cross_entropy", "margin_ranking_loss", "mse_loss", "multi_label_soft_margin_loss", "multi_margin_loss",
    "nll_loss", "npair_loss", "poisson_nll_loss", "rnnt_loss", "sigmoid_focal_loss", "smooth_l1_loss",
    "soft_margin_loss", "softmax_with_cross_entropy", "square_error_cost", "triplet_margin_loss",
    "triplet_margin_with_distance_loss",
]  # fmt: skip


def softmax_with_cross_entropy(
    logits: Variable,
    label: Variable,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
) -> Variable | tuple[Variable, Variable]:
    """Returns each row's loss, with size 1 along `axis`. Hard labels may lack that axis."""
    inputs = {"Logits": logits, "Label": unsqueeze(label, axis) if rank(label) == rank(logits) - 1 else label}
    attrs = {"soft_label": soft_label, "ignore_index": ignore_index, "axis": axis}
    softmax, loss = call("softmax_with_cross_entropy", inputs, attrs)
    return (loss, softmax) if return_softmax else loss


def _smoothed(
    label: Variable, logits: Variable, axis: int, epsilon: float, ignore_index: int, is_soft: bool
) -> tuple[Variable, Variable | None]:
    """Returns soft labels that are mixed with a uniform distribution, and for hard ones which rows count."""
    classes, counted = size_of(logits, axis), None
    if not is_soft and label.shape[axis] == 1:
        counted = indicator(label != ignore_index, logits)
        ids = reshape(arange(classes, dtype=label.dtype), [-1] + [1] * (rank(logits) - 1 - axis % rank(logits)))
        label = label == ids
    label = cast(label, logits.dtype) * (1 - epsilon) + epsilon / classes
    return (label if counted is None else label * counted), counted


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
    label_smoothing: float = 0.0,
) -> Variable:
    """Computes the cross-entropy of logits, or without `use_softmax` of probabilities, against the labels.

    As in Paddle, an unweighted mean before 2.5 counts the ignored rows too if `ignore_index` is negative.
    """
    if isinstance(name, (int, float)):  # 2.6 has the last two the other way round
        label_smoothing, name = name, None
    if soft_label and ignore_index > 0:
        raise ArgumentError("ignore_index cannot be used with soft labels")
    lacks_axis = rank(label) == rank(input) - 1
    label = unsqueeze(label, axis) if lacks_axis else label
    counted = None
    if label_smoothing:
        label, counted = _smoothed(label, input, axis, label_smoothing, ignore_index, soft_label)
        soft_label, lacks_axis = True, False
    attrs = {"soft_label": soft_label, "ignore_index": ignore_index, "axis": axis, "use_softmax": use_softmax}
    loss = call("softmax_with_cross_entropy", {"Logits": input, "Label": label}, attrs)[1]
    row_weights = counted
    if weight is not None and weight.spec.shape != (classes := input.spec.shape[axis],) and classes >= 0:
        raise ArgumentError(f"weight needs a value for each of {classes} classes, but is {weight.spec}")
    if weight is not None and soft_label:
        row_weights = reduce_sum(binary("mul", cast(label, weight.dtype), weight, axis % rank(label)), axis, keep=True)
    elif weight is not None:
        is_counted = label != ignore_index
        found = call("lookup_table_v2", {"W": reshape(weight, [-1, 1]), "Ids": label * indicator(is_counted, label)})
        row_weights = squeeze(found, -1) * indicator(is_counted, weight)
    loss = loss if row_weights is None else loss * row_weights
    skips = not soft_label and (ignore_index >= 0 or settings.current().release.mean_skips_ignored)
    if reduction == "mean" and (row_weights is not None or skips):
        count = reduce_sum(indicator(label != ignore_index, loss) if row_weights is None else row_weights)
        return reduce_sum(loss) / (count + indicator(count == 0, count))
    return reduce_loss(squeeze(loss, axis) if lacks_axis and reduction == "none" else loss, reduction, name)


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
    return reduce_loss(unary("square", binary("sub", input, label)), reduction, name)


def l1_loss(input: Variable, label: Variable, reduction: str = "mean", name: Name = None) -> Variable:
    return reduce_loss(unary("abs", binary("sub", input, label)), reduction, name)


def smooth_l1_loss(
    input: Variable, label: Variable, reduction: str = "mean", delta: float = 1.0, name: Name = None
) -> Variable:
    """Computes the Huber loss."""
    return reduce_loss(call("huber_loss", {"X": input, "Y": label}, {"delta": delta})[1], reduction, name)


def kl_div(input: Variable, label: Variable, reduction: str = "mean", name: Name = None) -> Variable:
    if input.dtype != label.dtype:
        input, label = cast(input, "float64"), cast(label, "float64")
    loss = call("kldiv_loss", {"X": input, "Target": label}, {"reduction": "none"})
    return reduce_sum(loss) / size_of(input, 0) if reduction == "batchmean" else reduce_loss(loss, reduction, name)


def binary_cross_entropy(
    input: Variable, label: Variable, weight: Variable | None = None, reduction: str = "mean", name: Name = None
) -> Variable:
    return reduce_loss(weighted(call("bce_loss", {"X": input, "Label": label}), weight), reduction, name)


def binary_cross_entropy_with_logits(
    logit: Variable,
    label: Variable,
    weight: Variable | None = None,
    reduction: str = "mean",
    pos_weight: Variable | None = None,
    name: Name = None,
) -> Variable:
    """Differs: `pos_weight` scales the whole loss of a positive label, as in 2.4. In 2.6 it misses a part of it."""
    loss = call("sigmoid_cross_entropy_with_logits", {"X": logit, "Label": label})
    if pos_weight is not None:
        loss = loss * (binary("mul", label, pos_weight - 1) + 1)
    return reduce_loss(weighted(loss, weight), reduction, name)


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
    return reduce_loss(loss if normalizer is None else binary("div", loss, normalizer), reduction, name)


def poisson_nll_loss(
    input: Variable,
    label: Variable,
    log_input: bool = True,
    full: bool = False,
    epsilon: float = 1e-8,
    reduction: str = "mean",
    name: Name = None,
) -> Variable:
    """The negative log-likelihood of counts. `full` adds Stirling's approximation of log(label!)."""
    if epsilon <= 0:
        raise ArgumentError(f"epsilon must be positive, but got {epsilon}")
    label = cast(label, input.dtype)
    loss = unary("exp", input) - label * input if log_input else input - label * unary("log", input + epsilon)
    if full:
        count = clamp_min(label, 1)
        stirling = (count + 0.5) * unary("log", count) - count + 0.5 * math.log(2 * math.pi)
        loss = loss + stirling * indicator(label > 1, label)
    return reduce_loss(loss, reduction, name)


def gaussian_nll_loss(
    input: Variable,
    label: Variable,
    variance: Variable,
    full: bool = False,
    epsilon: float = 1e-6,
    reduction: str = "mean",
    name: Name = None,
) -> Variable:
    """The negative log-likelihood of a normal distribution whose mean is `input`. `full` adds the constant term.

    Differs: `variance` gets its gradient, which Paddle loses.
    """
    if current_builder().is_eager and (variance < 0).numpy().any():
        raise ArgumentError("gaussian_nll_loss got a negative variance")
    variance = unsqueeze(variance, -1) if rank(variance) == rank(input) - 1 else variance
    variance = variance + without_gradient(relu(epsilon - variance))  # a variance at the floor can still grow
    loss = (unary("log", variance) + unary("square", input - label) / variance) * 0.5
    return reduce_loss(loss + 0.5 * math.log(2 * math.pi) if full else loss, reduction, name)


def rnnt_loss(
    input: Variable,
    label: Variable,
    input_lengths: Variable,
    label_lengths: Variable,
    blank: int = 0,
    fastemit_lambda: float = 0.001,
    reduction: str = "mean",
    name: Name = None,
) -> Variable:
    """The transducer loss of log-probabilities of shape [batch, steps, labels + 1, classes].

    Differs: As in Paddle on a CPU, it applies no log-softmax on any device. Paddle applies one on a GPU.
    """
    inputs = {"input": input, "label": label, "input_lengths": input_lengths, "label_lengths": label_lengths}
    loss = call("warprnnt", inputs, {"blank": blank, "fastemit_lambda": fastemit_lambda})[0]
    return reduce_loss(loss, reduction, name)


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
    return reduce_loss(loss / label_lengths if reduction == "mean" else loss, reduction)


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
