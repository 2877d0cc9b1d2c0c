"""The same small operation on many tensors, in one call."""

import functools

import torch
from torch import Tensor

_foreach_mul_ = getattr(torch, "_foreach_mul_", None)


def scale_all(tensors: list[Tensor], factor: float) -> list[Tensor]:
    """Multiplies each tensor in place."""
    if _foreach_mul_ is None:
        return [tensor.mul_(factor) for tensor in tensors]
    _foreach_mul_(tensors, _as_tensor(factor, tensors[0].dtype, tensors[0].device))
    return tensors


@functools.lru_cache(maxsize=64)
def _as_tensor(factor: float, dtype: torch.dtype, device: torch.device) -> Tensor:
    """Given a Python number, torch would wrap it again for each tensor, which costs more than the product."""
    return torch.tensor(factor, dtype=dtype, device=device)
