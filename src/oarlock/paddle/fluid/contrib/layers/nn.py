"""Layers for recommendation models."""

import numpy as np

from oarlock.frontend.layers.random import seed_variable
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir.aliases import IntOrTensor
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid.contrib.layers._retrieval_tree import tdm_child, tdm_sampler
from oarlock.paddle.fluid.layers.detection import multiclass_nms2

__all__ = ["multiclass_nms2", "shuffle_batch", "tdm_child", "tdm_sampler"]


def shuffle_batch(x: Variable, seed: IntOrTensor | None = None) -> Variable:
    """Shuffles the rows, differently at each run. A row is a vector along the last axis.

    Differs: The startup program must have run, because it sets the seed.
    """
    helper = LayerHelper("shuffle_batch")
    if seed is None:
        seed = helper.main_program.random_seed or np.random.randint(-65536, 65535)
    seed, attrs = seed_variable(helper, seed)
    return helper.call("shuffle_batch", {"X": x, "Seed": seed}, attrs, SeedOut=seed)[0]
