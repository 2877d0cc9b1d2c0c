"""The same small operation on many tensors, in one call."""

import torch
from torch import Tensor

from oarlock.kernels.tensors import scalar

_foreach_mul_ = getattr(torch, "_foreach_mul_", None)


def scale_all(tensors: list[Tensor], factor: float) -> list[Tensor]:
    """Multiplies each tensor in place."""
    if _foreach_mul_ is None:
        return [tensor.mul_(factor) for tensor in tensors]
    _foreach_mul_(tensors, scalar(factor, tensors[0]))
    return tensors
