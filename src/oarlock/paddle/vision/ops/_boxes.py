"""Prior boxes, their coding, and the regions of Faster R-CNN."""

from collections.abc import Sequence

from oarlock.frontend.layers import detection
from oarlock.frontend.layers.common import apply
from oarlock.ir.aliases import FloatOrFloats
from oarlock.ir.variable import Variable

__all__ = ["box_coder", "distribute_fpn_proposals", "generate_proposals", "prior_box"]


def prior_box(
    input: Variable,
    image: Variable,
    min_sizes: FloatOrFloats,
    max_sizes: FloatOrFloats | None = None,
    aspect_ratios: FloatOrFloats = (1.0,),
    variance: Sequence[float] = detection.VARIANCE,
    flip: bool = False,
    clip: bool = False,
    steps: Sequence[float] = (0.0, 0.0),
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
    name: str | None = None,
) -> tuple[Variable, Variable]:
    """Generates SSD's prior boxes for each cell of `input`, and their variances: both [rows, columns, boxes, 4]."""
    options = aspect_ratios, variance, flip, clip, steps, offset, name, min_max_aspect_ratios_order
    return detection.prior_box(input, image, min_sizes, max_sizes, *options)


def box_coder(
    prior_box: Variable,
    prior_box_var: Variable | Sequence[float] | None,
    target_box: Variable,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    name: str | None = None,
) -> Variable:
    """Encodes boxes as offsets from each prior box, or with "decode_center_size" does the reverse."""
    return detection.box_coder(prior_box, prior_box_var, target_box, code_type, box_normalized, name, axis)


def generate_proposals(
    scores: Variable,
    bbox_deltas: Variable,
    img_size: Variable,
    anchors: Variable,
    variances: Variable,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 1000,
    nms_thresh: float = 0.5,
    min_size: float = 0.1,
    eta: float = 1.0,
    pixel_offset: bool = False,
    return_rois_num: bool = False,
    name: str | None = None,
) -> tuple[Variable, Variable, Variable | None]:
    """Returns the regions that the best anchors propose, their scores and, if asked for, each image's count."""
    inputs = {"Scores": scores, "BboxDeltas": bbox_deltas, "ImShape": img_size}
    limits = {"pre_nms_topN": pre_nms_top_n, "post_nms_topN": post_nms_top_n, "min_size": min_size}
    regions, probabilities, counts = apply(
        "generate_proposals_v2",
        {**inputs, "Anchors": anchors, "Variances": variances},
        {**limits, "nms_thresh": nms_thresh, "eta": eta, "pixel_offset": pixel_offset},
        name,
    )
    return regions, probabilities, counts if return_rois_num else None


def distribute_fpn_proposals(
    fpn_rois: Variable,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = False,
    rois_num: Variable | None = None,
    name: str | None = None,
) -> tuple[list[Variable], Variable, list[Variable] | None]:
    """Assigns regions to a pyramid's levels by their size.

    Returns each level's regions, the index that restores their order and, given `rois_num`, each level's counts.
    """
    levels = {"min_level": min_level, "max_level": max_level, "refer_level": refer_level}
    attrs = {**levels, "refer_scale": refer_scale, "pixel_offset": pixel_offset}
    regions, order, counts = apply("distribute_fpn_proposals", {"FpnRois": fpn_rois, "RoisNum": rois_num}, attrs, name)
    return list(regions), order, None if rois_num is None else list(counts)
