"""v2's SSD. A prior is four corners and four variances, and a true box is a class, four corners and a flag."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from oarlock.ir.types import LoD
from oarlock.kernels import per_image
from oarlock.kernels.boxes import overlaps
from oarlock.kernels.tensors import to_numpy
from oarlock.ops.define import op
from oarlock.ops.matching import bipartite_match
from oarlock.ops.shapes import require


def _encoded(boxes: Tensor, priors: Tensor) -> Tensor:
    (low, high), (prior_low, prior_high) = boxes.chunk(2, 1), priors[:, :4].chunk(2, 1)
    sizes = prior_high - prior_low
    shifts = (low + high - prior_low - prior_high) / 2 / sizes
    return torch.cat([shifts, ((high - low) / sizes).abs().log()], 1) / priors[:, 4:]


def _matches(truths: list[np.ndarray], priors: Tensor, lod: LoD, threshold: float) -> tuple[Tensor, Tensor]:
    """For each image and prior: which of the image's true boxes it answers for or else -1, and its best overlap."""
    corners = to_numpy(priors[:, :4])
    similar = [np.nan_to_num(overlaps(each[:, 1:5], corners, 0)) for each in truths]
    joined = torch.from_numpy(np.concatenate(similar))
    rows, _ = bipartite_match(joined, lod[-1:], match_type="per_prediction", dist_threshold=threshold)
    return rows.to(priors.device), per_image.sent([each.max(0, initial=0) for each in similar], priors)


@op("v2_multibox_loss: Shifts Scores Priors~ Label~ Label.lod -> Out", lambda x, *_, **__: x.reshaped(x.shape[0], 1))
def multibox_loss(
    shifts: Tensor,
    scores: Tensor,
    priors: Tensor,
    label: Tensor,
    lod: LoD,
    *,
    overlap_threshold: float = 0.5,
    negatives_per_match: float = 3.0,
    neg_overlap: float = 0.5,
    background: int = 0,
) -> Tensor:
    """The batch's loss fills every row, and the rows share one gradient of it."""
    count, classes = len(priors), scores.shape[2]
    fits = shifts.shape[1] == scores.shape[1] == count
    require(fits, f"there are {count} priors, but {shifts.shape[1]} locations and {scores.shape[1]} sets of scores")
    require(bool(((label[:, 0] >= 0) & (label[:, 0] < classes)).all()), f"a class must be from 0 to {classes - 1}")
    rows, best = _matches(per_image.split(label, lod, "the label", len(shifts)), priors, lod, overlap_threshold)
    matched = rows >= 0
    truth = label[(rows + torch.tensor(lod[-1][:-1], device=rows.device)[:, None])[matched]]

    logs = scores.log_softmax(2)
    eligible = ~matched & (best < neg_overlap)
    mistaken = logs.detach().index_fill(2, torch.tensor(background, device=logs.device), -torch.inf).amax(2)
    ranks = mistaken.masked_fill(~eligible, -torch.inf).argsort(dim=1, descending=True, stable=True).argsort(1)
    negative = eligible & (ranks + 1 <= negatives_per_match * matched.sum(1, keepdim=True))

    wanted = _encoded(truth[:, 1:5], priors[matched.nonzero()[:, 1]])
    total = functional.smooth_l1_loss(shifts[matched], wanted, reduction="sum")
    total = total - logs[matched].gather(1, truth[:, :1].long()).sum() - logs[..., background][negative].sum()
    loss = total / max(len(truth), 1)
    return (loss.detach() + (loss - loss.detach()) / len(shifts)).repeat(len(shifts), 1)


@op("v2_list_detections: X~ X.lod -> Out~", lambda x: x.reshaped(-1, 7).with_lod(0), grad=False)
def list_detections(x: Tensor, lod: LoD) -> Tensor:
    """Puts the number of its image before each, and clips its box."""
    images = per_image.sent(np.arange(len(lod[-1]) - 1).repeat(np.diff(lod[-1]))[:, None], x)
    return torch.cat([images, x[:, :2], x[:, 2:].clamp(0, 1)], 1)
