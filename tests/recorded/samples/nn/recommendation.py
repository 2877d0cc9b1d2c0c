"""A recommender's tree, and its running totals."""

import numpy as np

from recorded.harness import Sample, constant, fluid, ints, positive, ragged
from recorded.samples._operators import L, named

C = fluid.contrib.layers
# Item, depth, parent and children. Node 2 has one child, and node 0 pads.
TREE = [[0, 0, 0, 1, 2], [0, 1, 0, 3, 4], [0, 1, 0, 5, 0], [7, 2, 1, 0, 0], [0, 2, 1, 0, 0], [9, 2, 2, 0, 0]]
PATHS = [[1, 3], [1, 4], [2, 0]]


def holding(rows):
    return fluid.ParamAttr(initializer=fluid.initializer.NumpyArrayInitializer(np.array(rows, "int32")))


def sampled(counts, **options):
    """With two nodes in a level, there is no choice of a negative."""
    tree = holding(PATHS), holding([[1], [2], [3], [4]])

    def build(x):
        return fluid.layers.utils.flatten(C.tdm_sampler(x, counts, [2, 2], 3, *tree, **options))

    return Sample(build, ints([2], [0], [1]), grad=False, declared=False)


def counted(use_cvm, x, rows):
    def build(x, counts):
        return named(L.continuous_value_model(x, counts, use_cvm))

    return Sample(build, x, constant(positive(rows, 2)), smooth=False)


SAMPLES = {
    "tdm_child": Sample(lambda x: C.tdm_child(x, 6, 2, holding(TREE)), ints([0, 1], [2, 3]), grad=False),
    "tdm_child of sequences": Sample(
        lambda x: C.tdm_child(x, 6, 2, holding(TREE)), ragged(ints([2], [1], [5], dtype="int32"), [2, 1]), grad=False
    ),
    "tdm_sampler": sampled([1, 1], dtype="int64"),
    "tdm_sampler in one piece": sampled([0, 1], output_list=False),
    "tdm_sampler of negatives": sampled([1, 1], output_positive=False),
    "ctr_metric_bundle": Sample(C.ctr_metric_bundle, positive(4, 1), positive(4, 1, salt=1), steps=2),
    "cvm": counted(True, positive(3, 4), 3),
    "cvm of sequences": counted(True, ragged(positive(3, 4), [1, 2]), 2),
    "cvm dropped": counted(False, ragged(positive(3, 4), [2, 1]), 2),
}
