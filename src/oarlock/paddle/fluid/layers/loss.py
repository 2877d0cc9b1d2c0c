"""Loss layers. Most give one loss for each row, so take the mean before `minimize`."""

from typing import Any

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.activations import square
from oarlock.frontend.layers.arithmetic import elementwise_sub, reduce_mean, reduce_sum
from oarlock.frontend.layers.common import apply, channels_of, without_gradient
from oarlock.frontend.layers.dense import matmul, one_hot
from oarlock.frontend.layers.shapes import reshape
from oarlock.frontend.layers.tensors import cast, zeros_like
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.frontend.parameters.initializers import Constant
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.dispatch import current_builder
from oarlock.ir.variable import Variable

__all__ = [
    "bpr_loss", "center_loss", "cross_entropy", "dice_loss", "huber_loss", "kldiv_loss", "label_smooth", "log_loss",
    "margin_rank_loss", "mse_loss", "npair_loss", "rank_loss", "sampled_softmax_with_cross_entropy",
    "sigmoid_cross_entropy_with_logits", "smooth_l1", "softmax_with_cross_entropy", "square_error_cost",
    "teacher_student_sigmoid_loss",
]  # fmt: skip


def cross_entropy(input: Variable, label: Variable, soft_label: bool = False, ignore_index: int = -100) -> Variable:
    """The cross entropy of probabilities along the last axis: -log(input[label]).

    With `soft_label` it is -sum(label * log(input)).
    """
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
) -> Variable | Any:
    """The cross entropy of softmax(logits). With `return_softmax`, returns the loss and the softmax.

    Differs: Rows with `ignore_index` get no gradient. A gradient flows back through the returned softmax, and the
    gradient is the true one for soft labels that do not add up to 1.
    """
    attrs = {"soft_label": soft_label, "ignore_index": ignore_index, "axis": axis}
    softmax, loss = apply("softmax_with_cross_entropy", {"Logits": logits, "Label": label}, attrs)
    return (loss, softmax) if return_softmax else loss


def sigmoid_cross_entropy_with_logits(
    x: Variable, label: Variable, ignore_index: int = -100, name: str | None = None, normalize: bool = False
) -> Variable:
    """The binary cross entropy of sigmoid(x). `normalize` divides by the number of labels that are not ignored."""
    attrs = {"ignore_index": ignore_index, "normalize": normalize}
    return apply("sigmoid_cross_entropy_with_logits", {"X": x, "Label": label}, attrs, name)


def square_error_cost(input: Variable, label: Variable) -> Variable:
    """The squared error, (input - label)²."""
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
    """The smooth L1 loss of each sample: quadratic in differences below 1 / sigma², and linear above."""
    inputs = {"X": x, "Y": y, "InsideWeight": inside_weight, "OutsideWeight": outside_weight}
    return apply("smooth_l1_loss", inputs, {"sigma": sigma})[1]


def huber_loss(input: Variable, label: Variable, delta: float) -> Variable:
    return apply("huber_loss", {"X": input, "Y": label}, {"delta": delta})[1]


def log_loss(input: Variable, label: Variable, epsilon: float = 1e-4, name: str | None = None) -> Variable:
    return apply("log_loss", {"Predicted": input, "Labels": label}, {"epsilon": epsilon}, name)


def kldiv_loss(x: Variable, target: Variable, reduction: str = "mean", name: str | None = None) -> Variable:
    """The Kullback-Leibler divergence, target * (log(target) - x), where x holds log-probabilities."""
    return apply("kldiv_loss", {"X": x, "Target": target}, {"reduction": reduction}, name)


def rank_loss(label: Variable, left: Variable, right: Variable, name: str | None = None) -> Variable:
    return apply("rank_loss", {"Label": label, "Left": left, "Right": right}, name=name)


def margin_rank_loss(
    label: Variable, left: Variable, right: Variable, margin: float = 0.1, name: str | None = None
) -> Variable:
    """The ranking loss max(0, margin - label * (left - right))."""
    return apply("margin_rank_loss", {"Label": label, "X1": left, "X2": right}, {"margin": margin}, name)[0]


def dice_loss(input: Variable, label: Variable, epsilon: float = 1e-5, name: str | None = None) -> Variable:
    """The Dice loss: the mean over samples of 1 - 2 * overlap / (sum(input) + sum(one-hot label) + epsilon)."""
    truth, within = one_hot(label, input.shape[-1]), list(range(1, len(input.shape)))
    overlap = reduce_sum(input * truth, within)
    both = reduce_sum(input, within) + reduce_sum(truth, within)
    return reduce_mean(1 - overlap * 2 / (both + epsilon))


def label_smooth(
    label: Variable,
    prior_dist: Variable | None = None,
    epsilon: float = 0.1,
    dtype: DTypeLike = "float32",
    name: str | None = None,
) -> Variable:
    """Smooths labels: (1 - epsilon) * label + epsilon * prior_dist, which by default is uniform.

    Differs: It declares the dtype of its input. Paddle declares `dtype`, yet computes in the input's. It also
    stops the gradient of `label`, for all its uses.
    """
    if not 0 <= epsilon <= 1:
        raise ArgumentError(f"label_smooth: epsilon must be from 0 to 1, but got {epsilon}")
    attrs = {"epsilon": epsilon, "class_axis": -1}  # 1.6 counted the second axis, so its labels did not add up to 1
    return apply("label_smooth", {"X": label, "PriorDist": prior_dist}, attrs, name)


def bpr_loss(input: Variable, label: Variable, name: str | None = None) -> Variable:
    """The Bayesian personalized ranking loss: the mean over other classes of -log sigmoid(label's score - theirs)."""
    return apply("bpr_loss", {"X": input, "Label": label}, name=name)


def teacher_student_sigmoid_loss(
    input: Variable, label: Variable, soft_max_up_bound: float = 15.0, soft_max_lower_bound: float = -15.0
) -> Variable:
    """The sigmoid loss of a click, plus that of a teacher's score. Outside the bounds the gradient is 0.

    A label is the click (0 or 1) plus the teacher's score, or the click minus 2 if there is no teacher.
    """
    attrs = {"soft_max_up_bound": soft_max_up_bound, "soft_max_lower_bound": soft_max_lower_bound}
    return apply("teacher_student_sigmoid_loss", {"X": input, "Label": label}, attrs)


def center_loss(
    input: Variable,
    label: Variable,
    num_classes: int,
    alpha: float | Variable,
    param_attr: ParamAttrLike,
    update_center: bool = True,
) -> Variable:
    """Half the squared distance of each row from its class's center. Each run moves the centers at the rate `alpha`."""
    helper = LayerHelper("center_loss", input=input)
    shape = [num_classes, channels_of(helper.input(), "center_loss", "NC", 2)]
    centers = without_gradient(helper.create_parameter(param_attr, shape, input.dtype))
    if not isinstance(alpha, Variable):
        fields = {"shape": [1], "dtype": "float32", "persistable": True, "stop_gradient": True}
        rate = Constant(alpha)
        alpha = helper.create_variable(name="centerloss_alpha", initializer=rate, **fields)
        helper.set_variable_initializer(alpha, rate)  # so that it can be saved before the first run
    inputs = {"X": input, "Label": label, "Centers": centers, "CenterUpdateRate": alpha}
    attrs = {"cluster_num": num_classes, "need_update": update_center}
    return helper.call("center_loss", inputs, attrs, CentersOut=centers)[1]


def npair_loss(anchor: Variable, positive: Variable, labels: Variable, l2_reg: float = 0.002) -> Variable:
    """The N-pair loss: the cross entropy of each anchor's dot products with all the positives, plus an L2 penalty.

    The positives with the anchor's label are the correct ones.
    """
    # As in Paddle, a program's `labels` itself becomes a column, and so may be fed as one.
    column = reshape(labels, [labels.shape[0], 1], inplace=not current_builder().is_eager)
    differences = elementwise_sub(column, reshape(column, [1, -1]))
    same_label = cast(apply("equal", {"X": differences, "Y": zeros_like(differences)}), anchor.dtype)
    targets = without_gradient(same_label / reduce_sum(same_label, 1, keep_dim=True))
    losses = softmax_with_cross_entropy(matmul(anchor, positive, transpose_y=True), targets, soft_label=True)
    lengths = reduce_mean(reduce_sum(square(anchor) + square(positive), 1))
    return reduce_mean(losses) + lengths * (l2_reg / 4)


def sampled_softmax_with_cross_entropy(
    logits: Variable,
    label: Variable,
    num_samples: int,
    num_true: int = 1,
    remove_accidental_hits: bool = True,
    use_customized_samples: bool = False,
    customized_samples: Variable | None = None,
    customized_probabilities: Variable | None = None,
    seed: int = 0,
) -> Variable:
    """A softmax loss over the labels and `num_samples` distinct classes, drawn from a log-uniform distribution.

    Differs: with `num_true` above 1 it gives the mean over the labels, where Paddle fails.
    """
    helper = LayerHelper("sample_logits")
    if not helper.one_variable(label, "label").spec.admits((-1, num_true)):
        raise ArgumentError(f"num_true is {num_true}, so label must be [rows, {num_true}], but it is {label.spec}")
    inputs: dict[str, Variable | None] = {"Logits": logits, "Labels": label}
    out = {}
    if use_customized_samples:
        inputs |= {"CustomizedSamples": customized_samples, "CustomizedProbabilities": customized_probabilities}
        # Paddle runs a saved program only if these are outputs too.
        out = {"Samples": customized_samples, "Probabilities": customized_probabilities}
    attrs = {
        "num_samples": num_samples,
        "use_customized_samples": use_customized_samples,
        "remove_accidental_hits": remove_accidental_hits,
        "seed": seed,
    }
    _, _, sampled, sampled_labels, *_ = helper.call("sample_logits", inputs, attrs, **out)
    width = num_true + num_samples
    each = reshape(one_hot(reshape(sampled_labels, [-1, 1]), width), [-1, num_true, width])
    return softmax_with_cross_entropy(sampled, without_gradient(cast(reduce_mean(each, 1), logits.dtype)), True)
