"""Layers of two-stage detectors: training targets, region proposals and feature pyramids. Sampled rows have a LoD."""

from collections.abc import Sequence
from typing import Any

from oarlock import settings
from oarlock.errors import ArgumentTypeError
from oarlock.frontend.argument_order import older_order
from oarlock.frontend.layers.common import apply
from oarlock.frontend.layers.shapes import gather, reshape
from oarlock.ir.variable import Variable

__all__ = [
    "collect_fpn_proposals",
    "distribute_fpn_proposals",
    "generate_mask_labels",
    "generate_proposal_labels",
    "generate_proposals",
    "retinanet_target_assign",
    "rpn_target_assign",
]


def _with_predictions(
    deltas: Variable, logits: Variable, classes: int, assigned: Sequence[Variable]
) -> tuple[Variable, ...]:
    located, scored, *targets = assigned
    logits, deltas = reshape(logits, [-1, classes]), reshape(deltas, [-1, 4])
    return gather(logits, scored), gather(deltas, located), *targets


def rpn_target_assign(
    bbox_pred: Variable,
    cls_logits: Variable,
    anchor_box: Variable,
    anchor_var: Variable,
    gt_boxes: Variable,
    is_crowd: Variable,
    im_info: Variable,
    rpn_batch_size_per_im: int = 256,
    rpn_straddle_thresh: float = 0.0,
    rpn_fg_fraction: float = 0.5,
    rpn_positive_overlap: float = 0.7,
    rpn_negative_overlap: float = 0.3,
    use_random: bool = True,
) -> tuple[Variable, ...]:
    """Samples anchors to train a region proposal network.

    Returns their logits, deltas, labels, target deltas and the weights of those deltas.
    """
    inputs = {"Anchor": anchor_box, "GtBoxes": gt_boxes, "IsCrowd": is_crowd, "ImInfo": im_info}
    attrs = {
        "rpn_batch_size_per_im": rpn_batch_size_per_im,
        "rpn_straddle_thresh": rpn_straddle_thresh,
        "rpn_fg_fraction": rpn_fg_fraction,
        "rpn_positive_overlap": rpn_positive_overlap,
        "rpn_negative_overlap": rpn_negative_overlap,
        "use_random": use_random,
    }
    return _with_predictions(bbox_pred, cls_logits, 1, apply("rpn_target_assign", inputs, attrs))


def retinanet_target_assign(
    bbox_pred: Variable,
    cls_logits: Variable,
    anchor_box: Variable,
    anchor_var: Variable,
    gt_boxes: Variable,
    gt_labels: Variable,
    is_crowd: Variable,
    im_info: Variable,
    num_classes: int = 1,
    positive_overlap: float = 0.5,
    negative_overlap: float = 0.4,
) -> tuple[Variable, ...]:
    """Like `rpn_target_assign`, with classes and no sampling. Also returns each image's foreground count plus 1."""
    inputs = {"Anchor": anchor_box, "GtBoxes": gt_boxes, "GtLabels": gt_labels, "IsCrowd": is_crowd, "ImInfo": im_info}
    attrs = {"positive_overlap": positive_overlap, "negative_overlap": negative_overlap}
    return _with_predictions(bbox_pred, cls_logits, num_classes, apply("retinanet_target_assign", inputs, attrs))


@older_order("name", "return_rois_num", "name", unless=lambda given: not isinstance(given["name"], bool))
def generate_proposals(
    scores: Variable,
    bbox_deltas: Variable,
    im_info: Variable,
    anchors: Variable,
    variances: Variable,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 1000,
    nms_thresh: float = 0.5,
    min_size: float = 0.1,
    eta: float = 1.0,
    name: str | None = None,
    return_rois_num: bool = False,
) -> tuple[Variable, ...]:
    """Decodes and clips the best anchors, applies non-maximum suppression, and returns the regions and scores.

    `return_rois_num` adds the offset at which each image's regions end or, when emulating 2.4, their number.
    """
    inputs = {"Scores": scores, "BboxDeltas": bbox_deltas, "Anchors": anchors, "Variances": variances}
    attrs = {
        "pre_nms_topN": pre_nms_top_n,
        "post_nms_topN": post_nms_top_n,
        "nms_thresh": nms_thresh,
        "min_size": min_size,
        "eta": eta,
    }
    if settings.current().release.regions_between_pixels:
        results = apply("generate_proposals_v2", {**inputs, "ImShape": im_info}, {**attrs, "pixel_offset": False}, name)
    else:
        results = apply("generate_proposals", {**inputs, "ImInfo": im_info}, attrs, name)
    return results[: 3 if return_rois_num else 2]


def generate_proposal_labels(
    rpn_rois: Variable,
    gt_classes: Variable,
    is_crowd: Variable,
    gt_boxes: Variable,
    im_info: Variable,
    batch_size_per_im: int = 256,
    fg_fraction: float = 0.25,
    fg_thresh: float = 0.25,
    bg_thresh_hi: float = 0.5,
    bg_thresh_lo: float = 0.0,
    bbox_reg_weights: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    class_nums: int | None = None,
    use_random: bool = True,
    is_cls_agnostic: bool = False,
    is_cascade_rcnn: bool = False,
    max_overlap: Variable | None = None,
    return_max_overlap: bool = False,
) -> tuple[Variable, ...]:
    """Samples from the proposals and the true boxes, to train the second stage.

    Returns the regions, their classes, their target deltas, and two copies of the deltas' weights.
    """
    inputs = {
        "RpnRois": rpn_rois,
        "GtClasses": gt_classes,
        "IsCrowd": is_crowd,
        "GtBoxes": gt_boxes,
        "ImInfo": im_info,
        "MaxOverlap": max_overlap,
    }
    attrs = {
        "batch_size_per_im": batch_size_per_im,
        "fg_fraction": fg_fraction,
        "fg_thresh": fg_thresh,
        "bg_thresh_hi": bg_thresh_hi,
        "bg_thresh_lo": bg_thresh_lo,
        "bbox_reg_weights": bbox_reg_weights,
        "class_nums": class_nums,
        "use_random": use_random,
        "is_cls_agnostic": is_cls_agnostic,
        "is_cascade_rcnn": is_cascade_rcnn,
    }
    results = apply("generate_proposal_labels", inputs, attrs)
    return results if return_max_overlap else results[:-1]


def generate_mask_labels(
    im_info: Variable,
    gt_classes: Variable,
    is_crowd: Variable,
    gt_segms: Variable,
    rois: Variable,
    labels_int32: Variable,
    num_classes: int,
    resolution: int,
) -> tuple[Variable, ...]:
    """Returns the foreground regions, their indices within their images, and their masks [n, classes * resolution²].

    `gt_segms` holds points, with a LoD of images, objects and polygons.
    """
    inputs = {
        "ImInfo": im_info,
        "GtClasses": gt_classes,
        "IsCrowd": is_crowd,
        "GtSegms": gt_segms,
        "Rois": rois,
        "LabelsInt32": labels_int32,
    }
    return apply("generate_mask_labels", inputs, {"num_classes": num_classes, "resolution": resolution})


@older_order("name", "rois_num", "name", unless=lambda given: not isinstance(given["name"], Variable))
def distribute_fpn_proposals(
    fpn_rois: Variable,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    name: str | None = None,
    rois_num: Variable | None = None,
) -> tuple[Any, ...]:
    """Assigns regions to pyramid levels.

    Returns the regions of each level, and the index that restores the order of their concatenation.

    A region's level is floor(refer_level + log2(sqrt(area) / refer_scale)). Given `rois_num` in place of a LoD, it also
    returns each level's counts.
    """
    attrs = {"min_level": min_level, "max_level": max_level, "refer_level": refer_level, "refer_scale": refer_scale}
    attrs["pixel_offset"] = not settings.current().release.regions_between_pixels
    results = apply("distribute_fpn_proposals", {"FpnRois": fpn_rois, "RoisNum": rois_num}, attrs, name)
    return results[:2] if rois_num is None else results


@older_order("name", "rois_num_per_level", "name", unless=lambda given: not isinstance(given["name"], (list, tuple)))
def collect_fpn_proposals(
    multi_rois: Sequence[Variable],
    multi_scores: Sequence[Variable],
    min_level: int,
    max_level: int,
    post_nms_top_n: int,
    name: str | None = None,
    rois_num_per_level: Sequence[Variable] | None = None,
) -> Variable | Any:
    """Keeps the best regions over all levels and images. With `rois_num_per_level`, also returns each image's count.

    Differs: an image that is left without regions keeps an empty sequence, which Paddle drops from the LoD.
    """
    if not isinstance(multi_rois, (list, tuple)) or not isinstance(multi_scores, (list, tuple)):
        raise ArgumentTypeError("collect_fpn_proposals: multi_rois and multi_scores must be lists of Variables")
    levels = max_level - min_level + 1
    inputs = {
        "MultiLevelRois": multi_rois[:levels],
        "MultiLevelScores": multi_scores[:levels],
        "MultiLevelRoIsNum": rois_num_per_level,
    }
    results = apply("collect_fpn_proposals", inputs, {"post_nms_topN": post_nms_top_n}, name)
    return results[0] if rois_num_per_level is None else results
