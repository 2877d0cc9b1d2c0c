"""Rearranging and comparing feature maps."""

from typing import Any

from oarlock.frontend.layers.common import apply, per_axis, positive_per_axis
from oarlock.ir.variable import Variable

__all__ = [
    "fsp_matrix",
    "mean_iou",
    "pixel_shuffle",
    "shuffle_channel",
    "similarity_focus",
    "space_to_depth",
    "temporal_shift",
    "unfold",
]


def pixel_shuffle(x: Variable, upscale_factor: int) -> Variable:
    """[N, C * r * r, H, W] becomes [N, C, H * r, W * r]."""
    return apply("pixel_shuffle", {"X": x}, {"upscale_factor": upscale_factor})


def shuffle_channel(x: Variable, group: int, name: str | None = None) -> Variable:
    """Takes a channel from each group in turn.

    Differs: The gradient undoes the shuffle. Paddle 1.8's repeats it, which is wrong unless there are `group` channels
    in each group.
    """
    return apply("shuffle_channel", {"X": x}, {"group": group}, name)


def space_to_depth(x: Variable, blocksize: int, name: str | None = None) -> Variable:
    """[N, C, H, W] becomes [N, C * b * b, H / b, W / b], in the order of YOLOv2."""
    return apply("space_to_depth", {"X": x}, {"blocksize": blocksize}, name)


def temporal_shift(x: Variable, seg_num: int, shift_ratio: float = 0.25, name: str | None = None) -> Variable:
    """In clips of `seg_num` frames, moves one share of the channels a frame later and another a frame earlier."""
    return apply("temporal_shift", {"X": x}, {"seg_num": seg_num, "shift_ratio": shift_ratio}, name)


def unfold(
    x: Variable, kernel_sizes: Any, strides: Any = 1, paddings: Any = 0, dilations: Any = 1, name: str | None = None
) -> Variable:
    """A column for each window. Four paddings are the top, left, bottom and right."""
    if not (isinstance(paddings, (list, tuple)) and len(paddings) == 4):
        paddings = per_axis("paddings", paddings, 2) * 2
    given = {"kernel_sizes": kernel_sizes, "strides": strides, "dilations": dilations}
    attrs = {argument: positive_per_axis(argument, value, 2) for argument, value in given.items()}
    return apply("unfold", {"X": x}, {**attrs, "paddings": paddings}, name)


def fsp_matrix(x: Variable, y: Variable) -> Variable:
    """For each channel of x and each of y, the mean of their product over the pixels."""
    return apply("fsp", {"X": x, "Y": y}, layer="fsp_matrix")


def similarity_focus(input: Variable, axis: int, indexes: Any, name: str | None = None) -> Variable:
    """A mask of the largest values, no two in a row or column, of the matrices at `indexes` along `axis`."""
    return apply("similarity_focus", {"X": input}, {"axis": axis, "indexes": indexes}, name)


def mean_iou(input: Variable, label: Variable, num_classes: int) -> tuple[Variable, Variable, Variable]:
    """The mean intersection over union of the classes that occur, and each class's counts of wrong and right."""
    return apply("mean_iou", {"Predictions": input, "Labels": label}, {"num_classes": num_classes})
