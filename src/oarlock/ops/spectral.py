"""Dividing a weight by its largest singular value."""

from typing import Any

import torch
from torch import Tensor

from oarlock.ir.types import Spec
from oarlock.ops.define import op
from oarlock.ops.shapes import agree, product, replaced, require, require_rank


def _shape(weight: Spec, u: Spec, v: Spec, *, dim: int, power_iters: int, **_: Any) -> Spec:
    require_rank(weight, 2, 3, 4, 5)
    require(dim in (0, 1), f"dim must be 0 or 1, but is {dim}")
    require(power_iters >= 0, f"power_iters must not be negative, but is {power_iters}")
    rows, columns = weight.shape[dim], product(replaced(weight.shape, dim))
    fits = agree(rows, product(u.shape)) and agree(columns, product(v.shape))
    require(fits, f"this weight needs vectors of {rows} and {columns} values, but they are {u} and {v}")
    return weight


@op("spectral_norm: Weight U~ V~ -> Out", _shape, lod="Weight")
def spectral_norm(
    weight: Tensor, u: Tensor, v: Tensor, *, dim: int = 0, power_iters: int = 1, eps: float = 1e-12
) -> Tensor:
    """U and V are never updated: every run starts from the guess that the saved weights were trained with."""
    matrix, u, v = weight.movedim(dim, 0).flatten(1), u.reshape(-1), v.reshape(-1)
    for _ in range(power_iters):
        v = u @ matrix
        v = v / (torch.linalg.vector_norm(v) + eps)
        u = matrix @ v
        u = u / (torch.linalg.vector_norm(u) + eps)
    return weight / (u @ (matrix @ v))
