"""Squared distances between rows."""

from typing import Any

import torch
from torch import Tensor

from oarlock.ir.types import Spec
from oarlock.kernels.tensors import check_ids
from oarlock.ops.define import op
from oarlock.ops.shapes import agree, product, require, require_rank


def _distance_shape(x: Spec, y: Spec) -> tuple[Spec, Spec]:
    width = product(x.shape[1:])
    fits = x.rank == y.rank > 1 and agree(width, product(y.shape[1:]))
    require(fits and (y.shape[0] == 1 or agree(x.shape[0], y.shape[0])), "Y must be like X, or like one row of it")
    return x.reshaped(x.shape[0], width), x.reshaped(x.shape[0], 1)


@op("squared_l2_distance: X Y -> sub_result~ Out", _distance_shape, lod="X")
def squared_l2_distance(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    gaps = x.flatten(1) - y.flatten(1)
    return gaps, gaps.square().sum(1, keepdim=True)


def _center_shape(x: Spec, label: Spec, centers: Spec, rate: Spec, **_: Any) -> tuple[Spec, Spec, Spec]:
    require_rank(x, 2)
    require(centers.admits((-1, x.shape[1])), f"the input has {x.shape[1]} features, but the centers are {centers}")
    require(agree(x.shape[0], product(label.shape)), "there must be one label for each row")
    return x, x.reshaped(x.shape[0], 1), centers


@op(
    "center_loss: X Label~ Centers~ CenterUpdateRate~ -> SampleCenterDiff~ Loss CentersOut~",
    _center_shape,
    lod="X",
    view=True,
)
def center_loss(
    x: Tensor, label: Tensor, centers: Tensor, rate: Tensor, *, cluster_num: int = 0, need_update: bool = True
) -> tuple[Tensor, Tensor, Tensor]:
    """A center moves by the rate times the sum of its gaps, over one more than their number."""
    check_ids(label, len(centers), "label")
    classes = label.reshape(len(x)).long()
    gaps = x - centers[classes]
    if need_update:
        shares = rate.to(x.dtype) / (torch.bincount(classes, minlength=len(centers))[classes] + 1)
        centers = centers.index_add(0, classes, gaps.detach() * shares[:, None])
    return gaps, gaps.square().sum(1, keepdim=True) / 2, centers
