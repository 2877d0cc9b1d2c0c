"""Layers for recommendation models."""

from typing import Any

import numpy as np

from oarlock.frontend.layers.random import running_seed
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid.contrib.layers._retrieval_tree import tdm_child, tdm_sampler
from oarlock.paddle.fluid.layers.detection import multiclass_nms2

__all__ = ["multiclass_nms2", "shuffle_batch", "tdm_child", "tdm_sampler"]


def shuffle_batch(x: Variable, seed: Any = None) -> Variable:
    """Puts the rows, which run along the last axis, in another order at each run.

    Differs: The startup program must have run, because it sets the seed.
    """
    helper = LayerHelper("shuffle_batch")
    if seed is None:
        seed = helper.main_program.random_seed or np.random.randint(-65536, 65535)
    seed, attrs = running_seed(helper, seed)
    return helper.call("shuffle_batch", {"X": x, "Seed": seed}, attrs, SeedOut=seed)[0]
