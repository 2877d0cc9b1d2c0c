"""Drawing from a Dirichlet distribution."""

import torch
from torch import Tensor

from oarlock.ops.define import op
from oarlock.ops.shapes import require, same


@op("dirichlet: Alpha -> Out~", same, grad=False, random=True)
def dirichlet(concentration: Tensor) -> Tensor:
    require(bool((concentration > 0).all()), "the concentration must be positive")
    return torch.distributions.Dirichlet(concentration, validate_args=False).sample()
