"""Arithmetic on boxes, which are rows of left, top, right and bottom. None of it has a gradient."""

from oarlock.frontend.argument_order import older_order
from oarlock.frontend.layers.common import apply
from oarlock.frontend.layers.detection import box_coder
from oarlock.ir.variable import Variable

__all__ = ["box_clip", "box_coder", "box_decoder_and_assign", "iou_similarity", "polygon_box_transform"]


@older_order("box_normalized", "name", unless=lambda given: not isinstance(given["box_normalized"], str | None))
def iou_similarity(x: Variable, y: Variable, box_normalized: bool = True, name: str | None = None) -> Variable:
    """Returns the intersection over union of each box of `x` with each box of `y`."""
    return apply("iou_similarity", {"X": x, "Y": y}, {"box_normalized": box_normalized}, name)


def box_decoder_and_assign(
    prior_box: Variable,
    prior_box_var: Variable,
    target_box: Variable,
    box_score: Variable,
    box_clip: float,
    name: str | None = None,
) -> tuple[Variable, Variable]:
    """Decodes a box for every class, and also returns that of the best class other than the background."""
    inputs = {"PriorBox": prior_box, "PriorBoxVar": prior_box_var, "TargetBox": target_box, "BoxScore": box_score}
    return apply("box_decoder_and_assign", inputs, {"box_clip": box_clip}, name)


def box_clip(input: Variable, im_info: Variable, name: str | None = None) -> Variable:
    """Clips boxes to their original images. A row of `im_info` is a resized image's height, width and scale."""
    return apply("box_clip", {"Input": input, "ImInfo": im_info}, name=name)


def polygon_box_transform(input: Variable, name: str | None = None) -> Variable:
    """Converts offsets to coordinates: 4 * column - input in even channels, and 4 * row - input in odd ones."""
    return apply("polygon_box_transform", {"Input": input}, name=name)
