"""The functions of each element, or of each pair, that 2.x added."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from oarlock.ir.types import Spec, VarType
from oarlock.ops.activation import unary
from oarlock.ops.broadcast import align, broadcast
from oarlock.ops.define import op
from oarlock.ops.shapes import same, with_dtype


def _register_unary(op_type: str, define: Callable[..., Any], function: Callable[[Tensor], Tensor]) -> None:
    @define(op_type)
    def kernel(x: Tensor) -> Tensor:
        return function(x)


def _test(op_type: str) -> Any:
    return op(f"{op_type}: X -> Out~", with_dtype(VarType.BOOL), lod="X", grad=False)


for _name in ("acosh", "asinh", "atanh", "cosh", "digamma", "erfinv", "expm1", "lgamma", "log10", "log2", "sinh"):
    _register_unary(_name, unary, getattr(torch, _name))
for _name in ("log1p", "tan", "trunc"):
    _register_unary(_name, unary, getattr(torch, _name))
for _name in ("isfinite", "isinf", "isnan"):
    _register_unary(f"{_name}_v2", _test, getattr(torch, _name))


@unary("logit")
def logit(x: Tensor, *, eps: float = 1e-6) -> Tensor:
    return torch.logit(x, eps or None)


def _angle_shape(y: Spec, x: Spec) -> Spec:
    return broadcast(y, x)._replace(dtype=VarType.FP64 if y.dtype in (VarType.INT32, VarType.INT64) else y.dtype)


@op("atan2: X1 X2 -> Out", _angle_shape)
def atan2(y: Tensor, x: Tensor) -> Tensor:
    return torch.atan2(y, x) if y.is_floating_point() else torch.atan2(y.double(), x.double())


@op("lerp: X Y Weight -> Out", lambda *specs: functools.reduce(broadcast, specs))
def lerp(x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    return x + weight * (y - x)


def _register_aligned(name: str, function: Callable[[Tensor, Tensor], Tensor]) -> None:
    @op(f"elementwise_{name}: X Y -> Out", broadcast, lod="X")
    def kernel(x: Tensor, y: Tensor, *, axis: int = -1) -> Tensor:
        return function(*align(x, y, axis))


_register_aligned("fmax", lambda x, y: torch.where((x >= y) | y.isnan(), x, y))
_register_aligned("fmin", lambda x, y: torch.where((x <= y) | y.isnan(), x, y))
_register_aligned("heaviside", lambda x, y: torch.where(x == 0, y, (x > 0).to(x.dtype)))


def _register_bitwise(op_type: str) -> None:
    function = getattr(torch, op_type)

    @op(f"{op_type}: X Y -> Out~", broadcast, lod="X", grad=False)
    def kernel(x: Tensor, y: Tensor) -> Tensor:
        return function(x, y)


for _name in ("and", "or", "xor"):
    _register_bitwise(f"bitwise_{_name}")


@op("bitwise_not: X -> Out~", same, lod="X", grad=False)
def bitwise_not(x: Tensor) -> Tensor:
    return ~x


@op("isclose: Input Other Rtol? Atol? -> Out~", with_dtype(VarType.BOOL), grad=False)
def isclose(
    x: Tensor,
    y: Tensor,
    relative: Tensor | None,
    absolute: Tensor | None,
    *,
    rtol: str = "1e-5",
    atol: str = "1e-8",
    equal_nan: bool = False,
) -> Tensor:
    """The tolerances are text, which keeps their digits."""
    bounds = float(rtol if relative is None else relative), float(atol if absolute is None else absolute)
    return torch.isclose(x, y, *bounds, equal_nan)


@op("equal_all: X Y -> Out~", lambda x, y: Spec((1,), VarType.BOOL), grad=False)
def equal_all(x: Tensor, y: Tensor) -> Tensor:
    if x.shape != y.shape:
        return x.new_zeros(1, dtype=torch.bool)
    return ((x - y).abs() < 1e-8 if x.is_floating_point() else x == y).all().reshape(1)
