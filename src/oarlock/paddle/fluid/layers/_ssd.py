"""The single-shot detector's head, its training targets and its loss."""

from collections.abc import Sequence
from typing import Any

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.arithmetic import reduce_sum
from oarlock.frontend.layers.common import apply, choice, without_gradient
from oarlock.frontend.layers.convolution import conv2d
from oarlock.frontend.layers.shapes import flatten, reshape, shape, slice, transpose
from oarlock.frontend.layers.tensors import cast, concat
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir.aliases import FloatOrFloats, IntOrInts, PaddingLike
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid.layers._boxes import box_coder, iou_similarity
from oarlock.paddle.fluid.layers._priors import prior_box
from oarlock.paddle.fluid.layers.loss import smooth_l1, softmax_with_cross_entropy

__all__ = ["bipartite_match", "multi_box_head", "ssd_loss", "target_assign"]


def _default_sizes(
    base_size: float, min_ratio: int | None, max_ratio: int | None, count: int
) -> tuple[list[float], list[float]]:
    """Returns each feature map's min and max prior size, as percentages of `base_size`.

    The first map takes 10% to 20%, and the others divide `min_ratio` to `max_ratio` evenly.
    """
    if count <= 2 or min_ratio is None or max_ratio is None or max_ratio - min_ratio < count - 2:
        raise ArgumentError(
            "multi_box_head needs min_sizes and max_sizes or, for three inputs or more, a min_ratio below max_ratio"
        )
    step = int((max_ratio - min_ratio) // (count - 2))
    ranges = [(10, 20), *((min_ratio + at * step, min_ratio + (at + 1) * step) for at in range(count - 1))]
    return [base_size * low / 100 for low, _ in ranges], [base_size * high / 100 for _, high in ranges]


def multi_box_head(
    inputs: Sequence[Variable],
    image: Variable,
    base_size: float,
    num_classes: int,
    aspect_ratios: Sequence[FloatOrFloats],
    min_ratio: int | None = None,
    max_ratio: int | None = None,
    min_sizes: Sequence[FloatOrFloats] | None = None,
    max_sizes: Sequence[FloatOrFloats] | None = None,
    steps: Sequence[float] | None = None,
    step_w: Sequence[float] | None = None,
    step_h: Sequence[float] | None = None,
    offset: float = 0.5,
    variance: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    flip: bool = True,
    clip: bool = False,
    kernel_size: IntOrInts = 1,
    pad: PaddingLike = 0,
    stride: IntOrInts = 1,
    name: str | None = None,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Variable, ...]:
    """Builds SSD's prediction head on several feature maps.

    Returns the box deltas [images, priors, 4], the logits [images, priors, classes], and the priors and their variances
    [priors, 4].

    As in Paddle, for a single input the first two have one row for each image and the others keep their grid.
    """
    if not isinstance(inputs, (list, tuple)) or not inputs:
        raise ArgumentError("multi_box_head: inputs must be a list of feature maps")
    count = len(inputs)
    if min_sizes is None and max_sizes is None:
        min_sizes, max_sizes = _default_sizes(base_size, min_ratio, max_ratio, count)
    if steps is not None:
        step_w = step_h = steps
    per_map: dict[str, Any] = {
        "min_sizes": min_sizes,
        "max_sizes": max_sizes,
        "aspect_ratios": [[]] * count if aspect_ratios is None else aspect_ratios,
        "steps or step_w": step_w or [0.0] * count,
        "steps or step_h": step_h if step_w else [0.0] * count,
    }
    for argument, values in per_map.items():
        if not isinstance(values, (list, tuple)) or len(values) < count:
            raise ArgumentError(f"multi_box_head: {argument} must be a list of {count}, but got {values!r}")

    def predicted(features: Variable, channels: int) -> Variable:
        return flatten(transpose(conv2d(features, channels, kernel_size, stride, pad), [0, 2, 3, 1]))

    maps = []
    for features, small, large, ratios, *step in zip(inputs, *per_map.values()):
        boxes, variances = prior_box(
            features, image, small, large, ratios, variance, flip, clip, step, offset, None, min_max_aspect_ratios_order
        )
        maps.append((*(predicted(features, boxes.shape[2] * each) for each in (4, num_classes)), boxes, variances))
    if count == 1:
        return maps[0]
    rows = [(flatten(boxes, 3), flatten(variances, 3)) for *_, boxes, variances in maps]
    priors = [without_gradient(concat(list(parts))) for parts in zip(*rows)]
    heads = [reshape(concat(list(parts), 1), [0, -1, width]) for parts, width in zip(zip(*maps), (4, num_classes))]
    return *heads, *priors


def bipartite_match(
    dist_matrix: Variable, match_type: str | None = None, dist_threshold: float | None = None, name: str | None = None
) -> tuple[Variable, Variable]:
    """Greedily matches columns to rows in each sequence, the most similar pair first.

    Returns each column's row, or -1, and their similarity. With "per_prediction", a column that is left over takes its
    best row if that reaches `dist_threshold`.
    """
    attrs = {"match_type": match_type, "dist_threshold": dist_threshold}
    return apply("bipartite_match", {"DistMat": dist_matrix}, attrs, name)


def target_assign(
    input: Variable,
    matched_indices: Variable,
    negative_indices: Variable | None = None,
    mismatch_value: int | None = None,
    name: str | None = None,
) -> tuple[Variable, Variable]:
    """Gives each prior its matched row of `input`, or else `mismatch_value`.

    Also returns weights, which are 1 for matches and for `negative_indices`.
    """
    inputs = {"X": input, "MatchIndices": matched_indices, "NegIndices": negative_indices}
    return apply("target_assign", inputs, {"mismatch_value": mismatch_value}, name)


def ssd_loss(
    location: Variable,
    confidence: Variable,
    gt_box: Variable,
    gt_label: Variable,
    prior_box: Variable,
    prior_box_var: Variable | None = None,
    background_label: int = 0,
    overlap_threshold: float = 0.5,
    neg_pos_ratio: float = 3.0,
    neg_overlap: float = 0.5,
    loc_loss_weight: float = 1.0,
    conf_loss_weight: float = 1.0,
    match_type: str = "per_prediction",
    mining_type: str = "max_negative",
    normalize: bool = True,
    sample_size: int | None = None,
) -> Variable:
    """Returns SSD's loss for each image, as [images, 1].

    It is smooth L1 on the matched priors, plus cross entropy on those and on the hardest negatives.

    `normalize` divides by the number of matches in the whole batch.
    """
    helper = LayerHelper("ssd_loss")
    attrs = {
        "mining_type": choice("mining_type", mining_type, "max_negative"),
        "neg_pos_ratio": neg_pos_ratio,
        "neg_dist_threshold": neg_overlap,
        "sample_size": sample_size,
    }
    if len(confidence.shape) != 3:
        raise ArgumentError(f"ssd_loss: confidence must be [images, priors, classes], but is {confidence.spec}")

    def rows(x: Variable) -> Variable:
        return without_gradient(flatten(x, 2))

    def by_image(x: Variable) -> Variable:
        return reshape(x, [-1, 0], images_and_priors)

    images_and_priors = without_gradient(slice(shape(confidence), [0], [0], [2]))
    matches, overlaps = bipartite_match(iou_similarity(gt_box, prior_box), match_type, overlap_threshold)
    classes = without_gradient(reshape(gt_label, [0] * (len(gt_label.shape) - 1) + [-1, 1]))
    logits, (labels, _) = flatten(confidence, 2), target_assign(classes, matches, None, background_label)
    difficulty = without_gradient(by_image(softmax_with_cross_entropy(logits, rows(cast(labels, "int64")))))
    inputs = {"ClsLoss": difficulty, "MatchIndices": matches, "MatchDist": overlaps}
    negatives, matches = helper.call("mine_hard_examples", inputs, attrs)

    deltas, box_weights = target_assign(box_coder(prior_box, prior_box_var, gt_box), matches, None, background_label)
    labels, class_weights = target_assign(classes, matches, negatives, background_label)
    class_loss = softmax_with_cross_entropy(logits, without_gradient(cast(rows(labels), "int64"))) * rows(class_weights)
    box_loss = smooth_l1(flatten(location, 2), rows(deltas)) * rows(box_weights)
    loss = reduce_sum(by_image(conf_loss_weight * class_loss + loc_loss_weight * box_loss), 1, keep_dim=True)
    return loss / without_gradient(reduce_sum(box_weights)) if normalize else loss
