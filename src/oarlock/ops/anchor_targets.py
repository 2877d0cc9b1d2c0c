"""Which anchors a region proposal network or RetinaNet trains on, and towards what."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from oarlock.ir.types import LoD, Spec, VarType
from oarlock.kernels import per_image
from oarlock.kernels.boxes import deltas_between, pixel_overlaps
from oarlock.kernels.tensors import to_numpy
from oarlock.ops.boxes import require_boxes, require_image_info
from oarlock.ops.define import op

TIE = 1e-5  # overlaps this close count as equal
_OUTPUTS = " ".join(
    f"{slot}~ {slot}.lod" for slot in ("LocationIndex", "ScoreIndex", "TargetLabel", "TargetBBox", "BBoxInsideWeight")
)


def at_most(count: int, candidates: np.ndarray, at_random: bool) -> np.ndarray:
    if at_random and len(candidates) > count:
        candidates = candidates[torch.randperm(len(candidates), device="cpu").numpy()]
    return candidates[:count]


class Targets(NamedTuple):
    located: np.ndarray
    scored: np.ndarray
    labels: np.ndarray
    deltas: np.ndarray
    weights: np.ndarray


class Quota(NamedTuple):
    foreground: int
    total: int
    at_random: bool


def _assigned(
    anchors: np.ndarray, truth: np.ndarray, classes: np.ndarray, positive: float, negative: float, quota: Quota | None
) -> Targets:
    """An anchor is foreground if it overlaps enough or is a true box's best, unless it is then drawn as background."""
    overlap = pixel_overlaps(truth, anchors)
    best = overlap.max(0, initial=0)
    favourite = (overlap.max(1, initial=0, keepdims=True) - overlap < TIE).any(0)
    foreground = np.flatnonzero(favourite | (best >= positive) & bool(len(truth)))
    background = np.flatnonzero(best < negative)
    if quota:
        foreground = at_most(quota.foreground, foreground, quota.at_random)
        background = at_most(quota.total - len(foreground), background, quota.at_random)
    kept = np.setdiff1d(foreground, background)
    # Each anchor that is lost in this way leaves a row of weight 0.
    lost = len(foreground) - len(kept)
    located = np.concatenate([foreground[:1].repeat(lost), kept])
    goals = overlap[:, located].argmax(0) if len(located) else located
    labels = np.concatenate([classes[goals[lost:]], np.zeros_like(background)])[:, None]
    weights = np.repeat(np.arange(len(located))[:, None] >= lost, 4, 1)
    deltas = deltas_between(anchors[located], truth[goals])
    return Targets(located, np.concatenate([kept, np.sort(background)]), labels, deltas, weights)


def _truths(boxes: Tensor, lod: LoD, crowds: Tensor, labels: Tensor, info: Tensor) -> Iterator[tuple[np.ndarray, ...]]:
    """Each image's scaled boxes and their classes, without crowds, and its height and width."""
    given = {"GtBoxes": boxes, "IsCrowd": crowds, "GtLabels": labels}
    parts = (per_image.split(each, lod, noun, len(info)) for noun, each in given.items())
    for truth, crowd, classes, image in zip(*parts, to_numpy(info)):
        single = crowd.ravel() == 0
        yield truth[single] * image[2], classes.ravel()[single], image[:2]


def _outputs(images: list[Targets], anchors: Tensor) -> list[Any]:
    dtypes = (torch.int32, torch.int32, torch.int32, None, None)
    return [each for parts, dtype in zip(zip(*images), dtypes) for each in per_image.joined(parts, anchors, dtype)]


def _shape(anchors: Spec, boxes: Spec, *others: Spec, **_: Any) -> list[Spec]:
    require_boxes(anchors, "Anchor", 2)
    require_boxes(boxes, "GtBoxes", 2)
    require_image_info(others[-1])
    index, rows = Spec((-1,), VarType.INT32), anchors.reshaped(-1, 4)
    return [each.with_lod(1) for each in (index, index, index.reshaped(-1, 1), rows, rows)]


@op(f"rpn_target_assign: Anchor~ GtBoxes~ GtBoxes.lod IsCrowd~ ImInfo~ -> {_OUTPUTS}", _shape, grad=False, random=True)
def rpn_target_assign(
    anchors: Tensor,
    boxes: Tensor,
    lod: LoD,
    crowds: Tensor,
    info: Tensor,
    *,
    rpn_batch_size_per_im: int = 256,
    rpn_straddle_thresh: float = 0.0,
    rpn_positive_overlap: float = 0.7,
    rpn_negative_overlap: float = 0.3,
    rpn_fg_fraction: float = 0.25,
    use_random: bool = True,
) -> list[Any]:
    every, margin, quota, images = to_numpy(anchors), rpn_straddle_thresh, None, []
    if rpn_fg_fraction > 0 and rpn_batch_size_per_im > 0:
        quota = Quota(int(np.float32(rpn_fg_fraction * rpn_batch_size_per_im)), rpn_batch_size_per_im, use_random)
    for image, (truth, classes, size) in enumerate(_truths(boxes, lod, crowds, torch.ones_like(crowds), info)):
        inside = np.flatnonzero(
            ((every[:, :2] >= -margin) & (every[:, 2:] < size[::-1] + margin)).all(1) | (margin < 0)
        )
        found = _assigned(every[inside], truth, classes, rpn_positive_overlap, rpn_negative_overlap, quota)
        places = inside + image * len(every)
        images.append(found._replace(located=places[found.located], scored=places[found.scored]))
    return _outputs(images, anchors)


@op(
    "retinanet_target_assign: Anchor~ GtBoxes~ GtBoxes.lod GtLabels~ IsCrowd~ ImInfo~"
    f" -> {_OUTPUTS} ForegroundNumber~ ForegroundNumber.lod",
    lambda *inputs, **_: [*_shape(*inputs), Spec((-1, 1), VarType.INT32, lod_level=1)],
    grad=False,
)
def retinanet_target_assign(
    anchors: Tensor,
    boxes: Tensor,
    lod: LoD,
    labels: Tensor,
    crowds: Tensor,
    info: Tensor,
    *,
    positive_overlap: float = 0.5,
    negative_overlap: float = 0.4,
) -> list[Any]:
    """The number of foreground anchors has 1 added, so that a loss can be divided by it."""
    every, images = to_numpy(anchors), []
    for image, (truth, classes, _) in enumerate(_truths(boxes, lod, crowds, labels, info)):
        found, start = _assigned(every, truth, classes, positive_overlap, negative_overlap, None), image * len(every)
        images.append(found._replace(located=found.located + start, scored=found.scored + start))
    counts = [np.array([[len(found.located) + 1]]) for found in images]
    return [*_outputs(images, anchors), *per_image.joined(counts, anchors, torch.int32)]
