"""Operators that only some releases write, each a special case of a commoner one."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from oarlock.ir.attributes import Floats, Ints
from oarlock.ir.types import Spec, VarType
from oarlock.kernels.tensors import torch_dtype
from oarlock.ops.creation import stated_shape
from oarlock.ops.define import op
from oarlock.ops.shapes import agree, alike, normal_axis, require, require_alike, require_rank


@op("minus: X Y -> Out", alike, lod="X")
def minus(x: Tensor, y: Tensor) -> Tensor:
    return x - y.reshape(x.shape)


@op("fill: -> Out~", stated_shape, grad=False)
def fill(*, value: Floats = (), shape: Ints = (), dtype: int = VarType.FP32, device: torch.device) -> Tensor:
    return torch.tensor(np.asarray(value), device=device).to(torch_dtype(dtype)).reshape(tuple(shape))


def _diag_shape(diagonal: Spec) -> Spec:
    require_rank(diagonal, 1)
    return diagonal.reshaped(*diagonal.shape * 2)


@op("diag: Diagonal -> Out", _diag_shape)
def diag(diagonal: Tensor) -> Tensor:
    return torch.diag_embed(diagonal)


def _flip_shape(x: Spec, *, dims: Ints, axis: Ints) -> Spec:
    axes = [normal_axis(each, x.rank) for each in (*dims, *axis)]
    require(0 < len(set(axes)) == len(axes), f"expected at least one axis and none twice, but got {axes}")
    return x


@op("flip: X -> Out", _flip_shape, lod="X")
def flip(x: Tensor, *, dims: Ints = (), axis: Ints = ()) -> Tensor:
    """2.x renamed `dims`."""
    return x.flip([*dims, *axis])


def _padded_shape(x: Spec, y: Spec, **_: Any) -> Spec:
    fits = x.rank == y.rank and all(goal >= size or goal < 0 for goal, size in zip(x.shape, y.shape))
    require(fits, f"cannot pad {list(y.shape)} to {list(x.shape)}")
    return y.reshaped(*x.shape)


@op("pad_constant_like: X~ Y -> Out", _padded_shape, lod="X")
def pad_constant_like(x: Tensor, y: Tensor, *, pad_value: float = 0.0) -> Tensor:
    extra = [goal - size for goal, size in zip(x.shape, y.shape, strict=True)]
    require(min(extra) >= 0, "Y is larger than X")
    return functional.pad(y, [amount for each in reversed(extra) for amount in (0, each)], value=pad_value)


def _product_shape(x: Spec, y: Spec, rank: int = 3) -> Spec:
    require(x.rank == y.rank == rank, f"expected two inputs with {rank} axes")
    fits = agree(x.shape[-1], y.shape[-2]) and all(map(agree, x.shape[:-2], y.shape[:-2]))
    require(fits, f"cannot multiply {list(x.shape)} by {list(y.shape)}")
    return x.reshaped(*x.shape[:-1], y.shape[-1])


@op("bmm: X Y -> Out", _product_shape, lod="X", precision="low")
def bmm(x: Tensor, y: Tensor) -> Tensor:
    return torch.bmm(x, y)


@op("addmm: Input X Y -> Out", lambda _, x, y, **__: _product_shape(x, y, 2), lod="Input", precision="low")
def addmm(added: Tensor, x: Tensor, y: Tensor, *, Alpha: float = 1.0, Beta: float = 1.0) -> Tensor:
    return torch.addmm(added, x, y, beta=Beta, alpha=Alpha)


def _verdict_shape(x: Spec, y: Spec, *_: Any, **__: Any) -> Spec:
    require_alike(x, y)
    return Spec((1,), VarType.BOOL)


@op("allclose: Input Other Rtol? Atol? -> Out~", _verdict_shape, grad=False)
def allclose(
    x: Tensor,
    y: Tensor,
    relative: Tensor | None,
    absolute: Tensor | None,
    *,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = False,
) -> Tensor:
    """In a model that 2.x saved, the tolerances are text."""
    bounds = float(rtol if relative is None else relative), float(atol if absolute is None else absolute)
    return torch.isclose(x, y, *bounds, equal_nan).all().reshape(1)
