"""The norms and other reductions that 2.x added."""

from typing import Any

import torch
from torch import Tensor

from oarlock.ir.attributes import Ints
from oarlock.ir.types import Spec
from oarlock.ops.define import op
from oarlock.ops.reduction import reduced_axes, reduced_shape, register_reduction
from oarlock.ops.shapes import one_number, same

# Unlike with `reduce_max`, equal extremes share the gradient.
register_reduction("reduce_amax", torch.amax)
register_reduction("reduce_amin", torch.amin)
register_reduction("frobenius_norm", lambda x, axes, keep: torch.linalg.vector_norm(x, 2, axes, keep))


def _norm_shape(x: Spec, *, axis: int, keepdim: bool, asvector: bool, **_: Any) -> Spec:
    return reduced_shape(x, dim=[axis], keep_dim=keepdim, reduce_all=asvector)


@op("p_norm: X -> Out", _norm_shape)
def p_norm(
    x: Tensor,
    *,
    porder: float = 2.0,
    axis: int = -1,
    epsilon: float = 1e-12,
    keepdim: bool = False,
    asvector: bool = False,
) -> Tensor:
    """`epsilon` keeps Paddle's gradient finite at zero, where this one is 0 too."""
    return torch.atleast_1d(torch.linalg.vector_norm(x, porder, reduced_axes(x.dim(), [axis], asvector), keepdim))


@op(
    "logsumexp: X -> Out",
    lambda x, *, axis, keepdim, reduce_all: reduced_shape(x, dim=axis, keep_dim=keepdim, reduce_all=reduce_all),
)
def logsumexp(x: Tensor, *, axis: Ints = (0,), keepdim: bool = False, reduce_all: bool = False) -> Tensor:
    return torch.atleast_1d(x.logsumexp(reduced_axes(x.dim(), axis, reduce_all), keepdim))


@op("cumprod: X -> Out", same)
def cumprod(x: Tensor, *, dim: int = 0) -> Tensor:
    return x.cumprod(dim, dtype=x.dtype)


@op("l1_norm: X -> Out", one_number)
def l1_norm(x: Tensor) -> Tensor:
    return x.abs().sum().view(1)


@op("squared_l2_norm: X -> Out", one_number)
def squared_l2_norm(x: Tensor) -> Tensor:
    return x.square().sum().view(1)
