"""Walking the tree of a tree-based deep recommender. Node 0 pads the paths and the lists of children."""

import itertools
from typing import Any

import torch
from torch import Tensor

from oarlock.ir.attributes import Ints
from oarlock.ir.types import FLOATING, Spec, VarType, as_dtype
from oarlock.kernels.tensors import check_ids, torch_dtype
from oarlock.ops.define import op
from oarlock.ops.shapes import product, require

_ITEM, _FIRST_CHILD = 0, 3  # columns of TreeInfo; a node's depth and its parent lie between them


def _require_integers(x: Spec, dtype: int) -> None:
    require(x.dtype not in FLOATING, f"expected integer ids, but got {x}")
    require(dtype in (VarType.INT32, VarType.INT64), "the dtype of the results must be int32 or int64")


def _children_shape(x: Spec, tree: Spec, *, child_nums: int, dtype: int) -> tuple[Spec, Spec]:
    _require_integers(x, dtype)
    require(0 < child_nums <= tree.shape[-1] - _FIRST_CHILD, f"the tree has no columns for {child_nums} children")
    each = Spec((*x.shape, child_nums), as_dtype(dtype))
    return each, each


@op("tdm_child: X TreeInfo -> Child~ LeafMask~", _children_shape, lod="X", grad=False)
def tdm_child(x: Tensor, tree: Tensor, *, child_nums: int = 1, dtype: int = VarType.INT32) -> tuple[Tensor, Tensor]:
    """Each node's children, and which of them are items."""
    check_ids(x, len(tree), "node")
    children = tree[x.long(), _FIRST_CHILD : _FIRST_CHILD + child_nums]
    is_parent = (x != 0).unsqueeze(-1) & (children[..., :1] != 0)
    children = children * is_parent
    check_ids(children, len(tree), "child")
    is_item = is_parent & (tree[children.long(), _ITEM] != 0)
    return children.to(torch_dtype(dtype)), is_item.to(torch_dtype(dtype))


def _samples_shape(
    x: Spec, paths: Spec, nodes: Spec, *, neg_samples_num_list: Ints, output_positive: bool, dtype: int, **_: Any
) -> tuple[Spec, Spec, Spec]:
    _require_integers(x, dtype)
    width = sum(count + output_positive for count in neg_samples_num_list)
    each = Spec((product(x.shape), width), as_dtype(dtype))
    return each, each, each


@op("tdm_sampler: X Travel Layer -> Out~ Labels~ Mask~", _samples_shape, grad=False, random=True)
def tdm_sampler(
    x: Tensor,
    paths: Tensor,
    nodes: Tensor,
    *,
    neg_samples_num_list: Ints = (),
    output_positive: bool = True,
    layer_offset_lod: Ints = (),
    seed: int = 0,
    dtype: int = VarType.INT32,
) -> tuple[Tensor, Tensor, Tensor]:
    """For each level, the node on the leaf's path and then distinct others. All is 0 where the path has ended."""
    check_ids(x, len(paths), "leaf")
    generator = torch.Generator(x.device).manual_seed(seed) if seed else None
    levels = [nodes.reshape(-1)[start:end] for start, end in itertools.pairwise(layer_offset_lod)]
    samples, labels, masks = [], [], []
    for on_path, level, count in zip(paths[x.reshape(-1).long()].T, levels, neg_samples_num_list, strict=True):
        positive = on_path.unsqueeze(1)
        drawn = torch.cat([positive, _draw_others(level, positive, count, generator)], 1)[
            :, 0 if output_positive else 1 :
        ]
        masks.append((positive != 0).expand_as(drawn))
        samples.append(drawn * masks[-1])
        labels.append((drawn == positive) & masks[-1])
    out, label, mask = (torch.cat(parts, 1).to(torch_dtype(dtype)) for parts in (samples, labels, masks))
    return out, label, mask


def _draw_others(level: Tensor, positive: Tensor, count: int, generator: torch.Generator | None) -> Tensor:
    """Draws again only the repeats, since a level may have millions of nodes and few are wanted."""
    require(count < len(level.unique()), f"a level needs over {count} distinct nodes; has the tree been loaded?")
    drawn = positive.repeat(1, count + 1)
    while True:
        ordered, order = drawn.sort(dim=1, stable=True)
        repeats = torch.zeros_like(drawn, dtype=torch.bool).scatter(1, order[:, 1:], ordered[:, 1:] == ordered[:, :-1])
        if not (missing := int(repeats.sum())):
            return drawn[:, 1:]
        places = torch.randint(len(level), (missing,), generator=generator, device=level.device)
        drawn[repeats] = level[places].to(drawn.dtype)
