"""The layers of a tree-based deep recommender. Its tree is held in parameters that the program itself fills."""

import itertools
from collections.abc import Sequence
from typing import Any

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import without_gradient
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.frontend.parameters.initializers import Constant
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.types import as_dtype
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid import layers

__all__ = ["tdm_child", "tdm_sampler"]


def tdm_child(
    x: Variable, node_nums: int, child_nums: int, param_attr: ParamAttrLike = None, dtype: DTypeLike = "int32"
) -> tuple[Variable, Variable]:
    """Returns each node's children, and a mask that is 1 where a child is an item.

    A row of the tree's table is the item id, the depth, the parent and the children.
    """
    helper = LayerHelper("tdm_child")
    tree = helper.create_parameter(param_attr, [node_nums, 3 + child_nums], dtype, default_initializer=Constant(0))
    without_gradient(tree)
    return helper.call("tdm_child", {"X": x, "TreeInfo": tree}, {"child_nums": child_nums, "dtype": as_dtype(dtype)})


def tdm_sampler(
    x: Variable,
    neg_samples_num_list: Sequence[int],
    layer_node_num_list: Sequence[int],
    leaf_node_num: int,
    tree_travel_attr: ParamAttrLike = None,
    tree_layer_attr: ParamAttrLike = None,
    output_positive: bool = True,
    output_list: bool = True,
    seed: int = 0,
    tree_dtype: DTypeLike = "int32",
    dtype: DTypeLike = "int32",
) -> tuple[Any, ...]:
    """Samples training nodes at each level of the tree.

    Returns the nodes, their labels and a mask. With `output_list`, each is a list with one entry for each level.

    Differs: A seed makes the draws repeat, but they are not Paddle's.
    """
    counts, sizes = list(neg_samples_num_list), list(layer_node_num_list)
    if len(counts) != len(sizes) or any(count >= size for count, size in zip(counts, sizes)):
        raise ArgumentError(f"tdm_sampler: each level needs fewer negatives than nodes, but got {counts} and {sizes}")
    helper = LayerHelper("tdm_sampler")
    paths, nodes = (
        helper.create_parameter(attr, shape, tree_dtype, default_initializer=Constant(0))
        for attr, shape in ((tree_travel_attr, [leaf_node_num, len(sizes)]), (tree_layer_attr, [sum(sizes), 1]))
    )
    attrs = {
        "neg_samples_num_list": counts,
        "output_positive": output_positive,
        "layer_offset_lod": [0, *itertools.accumulate(sizes)],
        "seed": seed,
        "dtype": as_dtype(dtype),
    }
    results = helper.call("tdm_sampler", {"X": x, "Travel": paths, "Layer": nodes}, attrs)
    if not output_list:
        return results
    by_level = []
    for start, end in itertools.pairwise([0, *itertools.accumulate(count + output_positive for count in counts)]):
        parts = [layers.slice(each, [1], [start], [end]) for each in results]
        by_level.append([without_gradient(layers.reshape(part, [-1, end - start, 1])) for part in parts])
    return tuple(map(list, zip(*by_level)))
