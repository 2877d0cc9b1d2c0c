"""Loss layers. Most give one loss for each row, so take the mean before `minimize`."""

from typing import Any

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.arithmetic import reduce_mean, reduce_sum
from oarlock.frontend.layers.common import apply
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid.layers._dense import one_hot

__all__ = [
    "cross_entropy", "dice_loss", "huber_loss", "kldiv_loss", "label_smooth", "log_loss", "margin_rank_loss",
    "mse_loss", "rank_loss", "sigmoid_cross_entropy_with_logits", "smooth_l1", "softmax_with_cross_entropy",
    "square_error_cost",
]  # fmt: skip


def cross_entropy(input: Variable, label: Variable, soft_label: bool = False, ignore_index: int = -100) -> Variable:
    """-log(input[label]) for probabilities along the last axis, or with `soft_label` -sum(label * log(input))."""
    inputs = {"X": input, "Label": label}
    if soft_label:
        return apply("cross_entropy", inputs, {"soft_label": True, "ignore_index": ignore_index})
    return apply("cross_entropy2", inputs, {"ignore_index": ignore_index})[0]


def softmax_with_cross_entropy(
    logits: Variable,
    label: Variable,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
) -> Any:
    """The loss, or (loss, softmax).

    Differs: Rows with `ignore_index` get no gradient. One flows back through the softmax, and is the true one for
    soft labels that do not add up to 1.
    """
    attrs = {"soft_label": soft_label, "ignore_index": ignore_index, "axis": axis}
    softmax, loss = apply("softmax_with_cross_entropy", {"Logits": logits, "Label": label}, attrs)
    return (loss, softmax) if return_softmax else loss


def sigmoid_cross_entropy_with_logits(
    x: Variable, label: Variable, ignore_index: int = -100, name: str | None = None, normalize: bool = False
) -> Variable:
    """`normalize` divides by the number of labels that are not ignored."""
    attrs = {"ignore_index": ignore_index, "normalize": normalize}
    return apply("sigmoid_cross_entropy_with_logits", {"X": x, "Label": label}, attrs, name)


def square_error_cost(input: Variable, label: Variable) -> Variable:
    helper = LayerHelper("square_error_cost")
    return helper.call("square", {"X": helper.call("elementwise_sub", {"X": input, "Y": label})})


def mse_loss(input: Variable, label: Variable) -> Variable:
    return reduce_mean(square_error_cost(input, label))


def smooth_l1(
    x: Variable,
    y: Variable,
    inside_weight: Variable | None = None,
    outside_weight: Variable | None = None,
    sigma: float | None = None,
) -> Variable:
    """Quadratic below 1 / sigma² and linear above it, summed over each sample."""
    inputs = {"X": x, "Y": y, "InsideWeight": inside_weight, "OutsideWeight": outside_weight}
    return apply("smooth_l1_loss", inputs, {"sigma": sigma})[1]


def huber_loss(input: Variable, label: Variable, delta: float) -> Variable:
    return apply("huber_loss", {"X": input, "Y": label}, {"delta": delta})[1]


def log_loss(input: Variable, label: Variable, epsilon: float = 1e-4, name: str | None = None) -> Variable:
    return apply("log_loss", {"Predicted": input, "Labels": label}, {"epsilon": epsilon}, name)


def kldiv_loss(x: Variable, target: Variable, reduction: str = "mean", name: str | None = None) -> Variable:
    """target * (log(target) - x), where x holds log-probabilities."""
    return apply("kldiv_loss", {"X": x, "Target": target}, {"reduction": reduction}, name)


def rank_loss(label: Variable, left: Variable, right: Variable, name: str | None = None) -> Variable:
    return apply("rank_loss", {"Label": label, "Left": left, "Right": right}, name=name)


def margin_rank_loss(
    label: Variable, left: Variable, right: Variable, margin: float = 0.1, name: str | None = None
) -> Variable:
    """max(0, margin - label * (left - right))."""
    return apply("margin_rank_loss", {"Label": label, "X1": left, "X2": right}, {"margin": margin}, name)[0]


def dice_loss(input: Variable, label: Variable, epsilon: float = 1e-5, name: str | None = None) -> Variable:
    """The mean over samples of 1 - 2 * overlap / (the sum of both + epsilon)."""
    truth, within = one_hot(label, input.shape[-1]), list(range(1, len(input.shape)))
    overlap = reduce_sum(input * truth, within)
    both = reduce_sum(input, within) + reduce_sum(truth, within)
    return reduce_mean(1 - overlap * 2 / (both + epsilon))


def label_smooth(
    label: Variable,
    prior_dist: Variable | None = None,
    epsilon: float = 0.1,
    dtype: Any = "float32",
    name: str | None = None,
) -> Variable:
    """(1 - epsilon) * label + epsilon * prior_dist, which by default is uniform.

    Differs: It declares the dtype of its input. Paddle declares `dtype`, yet computes in the input's. It also
    stops the gradient of `label`, for all its uses.
    """
    if not 0 <= epsilon <= 1:
        raise ArgumentError(f"label_smooth: epsilon must be from 0 to 1, but got {epsilon}")
    attrs = {"epsilon": epsilon, "class_axis": -1}  # 1.6 counted the second axis, so its labels did not add up to 1
    return apply("label_smooth", {"X": label, "PriorDist": prior_dist}, attrs, name)
