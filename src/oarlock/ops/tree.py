"""Convolution over trees."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from oarlock.ir.types import Spec
from oarlock.kernels.gemm import gemm
from oarlock.ops.define import op
from oarlock.ops.shapes import agree, require


def _shape(nodes: Spec, edges: Spec, filters: Spec, *, max_depth: int, **_: Any) -> Spec:
    require(nodes.rank == 3, "NodesVector must be [trees, nodes, features]")
    require(edges.admits((nodes.shape[0], -1, 2)), "EdgeSet must be [trees, edges, 2]")
    fits = filters.rank == 4 and filters.shape[1] == 3 and agree(filters.shape[0], nodes.shape[2])
    require(fits, "Filter must be [features, 3, output size, filters]")
    require(max_depth > 0, f"max_depth must be positive, but is {max_depth}")
    return nodes.reshaped(*nodes.shape[:2], *filters.shape[2:])


def _family(edges: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes in use, counted through all the trees; each node's parent or -1; and its place among its siblings."""
    real = (edges != 0).all(2)
    counts = real.sum(1) + 1
    trees, rows = np.logical_and.accumulate(real, 1).nonzero()
    ends = edges[trees, rows].astype(np.int64)
    in_range = counts.max(initial=0) <= size and ((ends > 0) & (ends <= counts[trees, None])).all()
    require(bool(in_range), f"a tree of n edges must number its nodes from 1 to n + 1, and has room for {size}")
    above, below = (ends - 1 + size * trees[:, None]).T
    require(len(np.unique(below)) == len(below), "a node has two parents")

    order = np.argsort(above, kind="stable")
    above, below = above[order], below[order]
    first, after = np.searchsorted(above, above), np.searchsorted(above, above, "right")
    parents, places = np.full(len(edges) * size, -1), np.zeros(len(edges) * size)
    parents[below] = above
    places[below] = np.where(after - first > 1, (np.arange(len(above)) - first) / np.maximum(after - first - 1, 1), 0.5)
    return np.flatnonzero(np.arange(size) < counts[:, None]), parents, places


def _gathered(values: Tensor, edges: Tensor, max_depth: int) -> Tensor:
    """[trees, nodes, n] gives [trees * nodes, n * 3]: three mixes of the nearby descendants."""
    require(len(edges) == len(values) and not edges.is_floating_point(), "EdgeSet must have integers for each tree")
    members, parents, places = _family(edges.cpu().numpy(), values.shape[1])
    rows, roots = values.flatten(0, 1), members
    sums = rows.new_zeros(*rows.shape, 3)
    for depth in range(max_depth):
        lower = depth / max_depth
        left = lower * places[members]
        mix = rows.new_tensor(np.stack([left, lower * (1 - left), np.full_like(left, 1 - lower)], 1))
        into, taken = (torch.as_tensor(each, device=rows.device) for each in (roots, members))
        sums = sums.index_add(0, into, rows[taken].unsqueeze(2) * mix.unsqueeze(1))
        roots = parents[roots]
        rising = (roots >= 0) & (roots != members)
        members, roots = members[rising], roots[rising]
    return sums.flatten(1)


@op("tree_conv: NodesVector EdgeSet~ Filter -> Out", _shape)
def tree_conv(nodes: Tensor, edges: Tensor, filters: Tensor, *, max_depth: int = 2) -> Tensor:
    """Each node sums those less than `max_depth` below it, through a mix of a left, a right and a top filter."""
    patches = _gathered(nodes, edges, max_depth)
    return gemm(patches, filters.flatten(2).flatten(0, 1)).view(*nodes.shape[:2], *filters.shape[2:])
