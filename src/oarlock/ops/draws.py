"""Draws of whole numbers."""

import math

import torch
from torch import Tensor

from oarlock.ir.attributes import Longs
from oarlock.ir.types import Spec, VarType, as_dtype
from oarlock.kernels import seeded
from oarlock.kernels.tensors import torch_dtype
from oarlock.ops.creation import SHAPE_TENSORS, stated_shape
from oarlock.ops.define import op
from oarlock.ops.shapes import require, same


def _generator(seed: int, device: torch.device) -> torch.Generator | None:
    """A seed makes the numbers repeat, though they are not Paddle's."""
    return torch.Generator(device).manual_seed(seed) if seed else None


@op("randint: -> Out~", stated_shape, grad=False, random=True, tensor_attrs=SHAPE_TENSORS)
def randint(
    *, shape: Longs = (), low: int = 0, high: int = 0, dtype: int = VarType.INT64, seed: int = 0, device: torch.device
) -> Tensor:
    sizes = tuple(shape) or (1,)
    if seed and 0 < high - low < 2**31 - 2:
        drawn = low + seeded.integers(seed, math.prod(sizes), high - low)
        return torch.from_numpy(drawn).to(device, torch_dtype(dtype)).reshape(sizes)
    return torch.randint(low, high, sizes, generator=_generator(seed, device), dtype=torch_dtype(dtype), device=device)


@op("randperm: -> Out~", lambda *, n, dtype, **_: Spec((n,), as_dtype(dtype)), grad=False, random=True)
def randperm(*, n: int = 0, dtype: int = VarType.INT64, seed: int = 0, device: torch.device) -> Tensor:
    return torch.randperm(n, generator=_generator(seed, device), dtype=torch_dtype(dtype), device=device)


@op("bernoulli: X -> Out~", same, grad=False, random=True)
def bernoulli(x: Tensor) -> Tensor:
    return torch.bernoulli(x)


@op("poisson: X -> Out~", same, grad=False, random=True)
def poisson(x: Tensor) -> Tensor:
    return torch.poisson(x)


@op(
    "multinomial: X -> Out~",
    lambda x, *, num_samples, **_: Spec((*x.shape[:-1], num_samples), VarType.INT64),
    grad=False,
    random=True,
)
def multinomial(x: Tensor, *, num_samples: int = 1, replacement: bool = False) -> Tensor:
    enough = replacement or bool(((x > 0).sum(-1) >= num_samples).all())
    require(enough, f"without replacement, each row needs {num_samples} classes that can be drawn")
    return torch.multinomial(x, num_samples, replacement)
