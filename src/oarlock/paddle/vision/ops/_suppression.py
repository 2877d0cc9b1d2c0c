"""Non-maximum suppression."""

from collections.abc import Sequence

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import apply
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor as T
from oarlock.paddle._arguments import as_list

__all__ = ["matrix_nms", "nms"]


def nms(
    boxes: Variable,
    iou_threshold: float = 0.3,
    scores: Variable | None = None,
    category_idxs: Variable | None = None,
    categories: Sequence[int] | None = None,
    top_k: int | None = None,
) -> Variable:
    """Returns the indices of the boxes that overlap no better one of their category, best first.

    Without `scores`, an earlier box is the better. A box whose category is not in `categories` is left out.

    Differs: `top_k` and `category_idxs` always apply. Paddle ignores `top_k` without categories, and both without
    scores.
    """

    def ranked(places: Variable) -> Variable:
        return places if scores is None else T.gather(places, T.argsort(T.gather(scores, places), descending=True))

    def suppressed(rows: Variable) -> Variable:
        return apply("nms", {"Boxes": rows}, {"iou_threshold": iou_threshold})

    def survivors(places: Variable) -> Variable:
        return T.gather(places, suppressed(T.gather(boxes, places)))

    if category_idxs is None:
        kept = suppressed(boxes) if scores is None else survivors(T.argsort(scores, descending=True))
    elif categories is None:
        raise ArgumentError("with category_idxs, nms needs the list of all categories")
    else:
        members = (T.flatten(T.nonzero(category_idxs == each)) for each in {*map(int, as_list(categories))})
        kept = ranked(T.sort(T.concat([survivors(ranked(each)) for each in members])))
    return kept if top_k is None else kept[:top_k]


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
    return_rois_num: bool = True,
    name: str | None = None,
) -> tuple[Variable, Variable | None, Variable | None]:
    """Decays the scores of boxes that overlap better ones.

    Returns rows of class, score and box; then, or None unless asked for, each image's count and each box's index.
    """
    attrs = {"score_threshold": score_threshold, "post_threshold": post_threshold, "normalized": normalized}
    attrs |= {"nms_top_k": nms_top_k, "keep_top_k": keep_top_k, "background_label": background_label}
    attrs |= {"use_gaussian": use_gaussian, "gaussian_sigma": gaussian_sigma}
    rows, index, counts = apply("matrix_nms", {"BBoxes": bboxes, "Scores": scores}, attrs, name)
    return rows, counts if return_rois_num else None, index if return_index else None
