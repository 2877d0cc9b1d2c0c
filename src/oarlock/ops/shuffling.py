"""Putting the rows of a batch in a random order, which makes negative samples of them."""

import math

import numpy as np
import torch
from torch import Tensor

from oarlock.ir.types import Spec, VarType
from oarlock.kernels import seeded
from oarlock.ops.define import op


def _shuffled_shape(x: Spec, seed: Spec | None, **_: int) -> tuple[Spec, Spec, Spec]:
    return x, Spec((-1,), VarType.INT64), Spec((1,), VarType.INT64)


@op("shuffle_batch: X Seed?~ -> Out ShuffleIdx~ SeedOut~", _shuffled_shape, precision="widest")
def shuffle_batch(x: Tensor, seed: Tensor | None, *, startup_seed: int = 0) -> tuple[Tensor, Tensor, Tensor]:
    """A row is the last axis. Also gives where each row went, and the seed for the next run."""
    count = math.prod(x.shape[:-1])
    places, following = seeded.permutation(startup_seed if seed is None else int(seed), count)
    out = x.reshape(count, x.shape[-1])[torch.as_tensor(np.argsort(places), device=x.device)]
    return out.reshape(x.shape), torch.as_tensor(places, device=x.device), torch.tensor([following], device=x.device)
