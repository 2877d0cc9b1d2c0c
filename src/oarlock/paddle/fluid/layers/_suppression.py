"""Non-maximum suppression. A detection is a row of class, score and coordinates, and each image's are a sequence."""

from collections.abc import Sequence
from typing import Any

from oarlock.frontend.layers.activations import softmax
from oarlock.frontend.layers.common import apply, without_gradient
from oarlock.frontend.layers.shapes import transpose
from oarlock.frontend.mode import in_dygraph_mode
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid.layers._boxes import box_coder

__all__ = ["detection_output", "locality_aware_nms", "matrix_nms", "multiclass_nms", "retinanet_detection_output"]

_NMS_ATTRS = (
    "score_threshold",
    "nms_top_k",
    "keep_top_k",
    "nms_threshold",
    "normalized",
    "nms_eta",
    "background_label",
)


def _nms_attrs(*values: float) -> dict[str, float]:
    return dict(zip(_NMS_ATTRS, values))


def multiclass_nms(
    bboxes: Variable,
    scores: Variable,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = 0,
    name: str | None = None,
) -> Variable:
    """Drops each box that overlaps a better one of its class. If none is left in the whole batch, returns [[-1]].

    `bboxes` is [images, n, 4] with `scores` [images, classes, n], or [n, classes, 4] with [n, classes] and a LoD.
    In the first form, boxes of 8, 16, 24 or 32 numbers are polygons.
    """
    attrs = _nms_attrs(score_threshold, nms_top_k, keep_top_k, nms_threshold, normalized, nms_eta, background_label)
    return apply("multiclass_nms", {"BBoxes": bboxes, "Scores": scores}, attrs, name)


def multiclass_nms2(
    bboxes: Variable,
    scores: Variable,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = 0,
    return_index: bool = False,
    name: str | None = None,
) -> Variable | Any:
    """Like `multiclass_nms`, but it can also return each detection's index among the boxes, and may give no rows."""
    attrs = _nms_attrs(score_threshold, nms_top_k, keep_top_k, nms_threshold, normalized, nms_eta, background_label)
    results = apply("multiclass_nms2", {"BBoxes": bboxes, "Scores": scores}, attrs, name)
    return results if return_index else results[0]


def locality_aware_nms(
    bboxes: Variable,
    scores: Variable,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = -1,
    name: str | None = None,
) -> Variable:
    """Like `multiclass_nms`, but first merges consecutive overlapping boxes.

    A merged box is their average weighted by score, and its score is the sum of theirs.
    """
    attrs = _nms_attrs(score_threshold, nms_top_k, keep_top_k, nms_threshold, normalized, nms_eta, background_label)
    return apply("locality_aware_nms", {"BBoxes": bboxes, "Scores": scores}, attrs, name)


def matrix_nms(
    bboxes: Variable,
    scores: Variable,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
    return_index: bool = False,
    name: str | None = None,
) -> Variable | Any:
    """Lowers the score of a box that overlaps a better one, and keeps those still above `post_threshold`."""
    attrs = {
        **_nms_attrs(score_threshold, nms_top_k, keep_top_k),
        "post_threshold": post_threshold,
        "use_gaussian": use_gaussian,
        "gaussian_sigma": gaussian_sigma,
        "background_label": background_label,
        "normalized": normalized,
    }
    out, index, _ = apply("matrix_nms", {"BBoxes": bboxes, "Scores": scores}, attrs, name)
    return _with_index(out, index) if return_index else out


def detection_output(
    loc: Variable,
    scores: Variable,
    prior_box: Variable,
    prior_box_var: Variable,
    background_label: int = 0,
    nms_threshold: float = 0.3,
    nms_top_k: int = 400,
    keep_top_k: int = 200,
    score_threshold: float = 0.01,
    nms_eta: float = 1.0,
    return_index: bool = False,
) -> Variable | Any:
    """Decodes SSD's deltas and logits into detections.

    Differs: `background_label` and `nms_eta` take effect, although Paddle ignored them.
    """
    boxes = box_coder(prior_box, prior_box_var, loc, "decode_center_size")
    inputs = {"BBoxes": boxes, "Scores": without_gradient(transpose(softmax(scores), [0, 2, 1]))}
    attrs = _nms_attrs(score_threshold, nms_top_k, keep_top_k, nms_threshold, True, nms_eta, background_label)
    found = apply("multiclass_nms2" if return_index else "multiclass_nms", inputs, attrs, layer="detection_output")
    return _with_index(*found) if return_index else found


def retinanet_detection_output(
    bboxes: Sequence[Variable],
    scores: Sequence[Variable],
    anchors: Sequence[Variable],
    im_info: Variable,
    score_threshold: float = 0.05,
    nms_top_k: int = 1000,
    keep_top_k: int = 100,
    nms_threshold: float = 0.3,
    nms_eta: float = 1.0,
) -> Variable:
    """Decodes RetinaNet's deltas, probabilities and anchors, one of each for each level, into detections.

    Differs: `nms_eta` takes effect, although Paddle ignored it.
    """
    inputs = {"BBoxes": bboxes, "Scores": scores, "Anchors": anchors, "ImInfo": im_info}
    attrs = _nms_attrs(score_threshold, nms_top_k, keep_top_k, nms_threshold) | {"nms_eta": nms_eta}
    return apply("retinanet_detection_output", inputs, attrs)


def _with_index(detections: Variable, index: Variable) -> tuple[Variable, Variable]:
    """Paddle declares the index as int64, although it holds int32."""
    if not in_dygraph_mode():
        index.desc.set_dtype("int64")
    return detections, index
