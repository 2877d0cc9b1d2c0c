"""Operators that let a pass compute once for each distinct id, and then repeat the results."""

import math
from typing import NamedTuple

import torch
from torch import Size, Tensor
from torch.nn import functional

from oarlock.ops.define import fused

_FEWEST_IDS = 512
_MOST_DISTINCT = 0.75  # of the ids; with more, copying the results costs what was saved


class Places(NamedTuple):
    shape: Size  # of the ids, as far as they have rows
    inverse: Tensor  # for each id, its position among the distinct ones
    counts: Tensor


@fused("distinct_ids: X -> Out _Places", view=True)
def distinct_ids(ids: Tensor, *, leading: int = 1) -> tuple[Tensor, Places | None]:
    """The distinct ids, and each id's place among them.

    If that would save too little, the ids unchanged and no places.
    """
    shape, count = ids.shape[:leading], ids.numel()
    if count < _FEWEST_IDS or len(shape) < leading or math.prod(shape) != count or not ids.is_cpu:
        return ids, None
    distinct, inverse, counts = torch.unique(ids.reshape(-1), return_inverse=True, return_counts=True)
    if len(distinct) > count * _MOST_DISTINCT:
        return ids, None
    return distinct.view(-1, *[1] * (ids.dim() - 1)), Places(shape, inverse, counts)


@fused("repeat_rows: X _Places -> Out", view=True, precision="widest")
def repeat_rows(x: Tensor, places: Places | None) -> Tensor:
    return x if places is None else x.flatten(1).index_select(0, places.inverse).view(*places.shape, -1)


@fused("gather_repeats: X _Places -> Out", view=True)
def gather_repeats(x: Tensor, places: Places | None) -> Tensor:
    """The gradient of `repeat_rows`."""
    if places is None:
        return x
    order, starts = places.inverse.argsort(stable=True), places.counts.cumsum(0) - places.counts
    sums = functional.embedding_bag(order, x.reshape(len(order), -1), starts, mode="sum")
    return sums.view(len(starts), *[1] * (len(places.shape) - 1), -1)
