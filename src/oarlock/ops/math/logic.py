"""Comparisons, Boolean and bitwise operators, and tests for NaN and infinity."""

from collections.abc import Callable

import torch
from torch import Tensor

from oarlock.ir.types import Spec, VarType
from oarlock.ops.broadcast import align, broadcast
from oarlock.ops.define import op
from oarlock.ops.shapes import require_alike, same, with_dtype


def _boolean_shape(x: Spec, y: Spec, **attrs: int) -> Spec:
    return Spec(broadcast(x, y, **attrs).shape, VarType.BOOL)


def _register_comparison(op_type: str, function: Callable[[Tensor, Tensor], Tensor]) -> None:
    @op(f"{op_type}: X Y -> Out~", _boolean_shape, lod="X", grad=False)
    def kernel(x: Tensor, y: Tensor, *, axis: int = -1) -> Tensor:
        return function(*align(x, y, axis))


def _register_connective(op_type: str) -> None:
    function = getattr(torch, op_type)

    @op(f"{op_type}: X Y -> Out", _boolean_shape, lod="X", grad=False)
    def kernel(x: Tensor, y: Tensor) -> Tensor:
        return function(x, y)


def _register_check(op_type: str, function: Callable[[Tensor], Tensor]) -> None:
    @op(f"{op_type}: X -> Out", lambda x: Spec((), VarType.BOOL), grad=False, scalars=True)
    def kernel(x: Tensor) -> Tensor:
        return function(x)


_register_comparison("less_than", torch.lt)
_register_comparison("less_equal", torch.le)
_register_comparison("greater_than", torch.gt)
_register_comparison("greater_equal", torch.ge)
_register_connective("logical_and")
_register_connective("logical_or")
_register_connective("logical_xor")
_register_check("isinf", lambda x: x.isinf().any())
_register_check("isnan", lambda x: x.isnan().any())
_register_check("isfinite", lambda x: x.isfinite().all())


@op("equal: X Y -> Out~", _boolean_shape, lod="X", grad=False)
def equal(x: Tensor, y: Tensor, *, axis: int = -1, infinities_equal: bool = False) -> Tensor:
    """Equality, to within 1e-8 for floats as in Paddle. Before 2.0 an infinity is therefore not equal to itself."""
    x, y = align(x, y, axis)
    if not x.is_floating_point():
        return x == y
    near = (x - y).abs() < 1e-8
    return near | (x == y) if infinities_equal else near


@op("not_equal: X Y -> Out~", _boolean_shape, lod="X", grad=False)
def not_equal(x: Tensor, y: Tensor, *, axis: int = -1, infinities_equal: bool = False) -> Tensor:
    return ~equal(x, y, axis=axis, infinities_equal=infinities_equal)


@op("logical_not: X -> Out", with_dtype(VarType.BOOL), lod="X", grad=False)
def logical_not(x: Tensor) -> Tensor:
    return torch.logical_not(x)


def _register_test(name: str) -> None:
    function = getattr(torch, name)

    @op(f"{name}_v2: X -> Out~", with_dtype(VarType.BOOL), lod="X", grad=False)
    def kernel(x: Tensor) -> Tensor:
        return function(x)


for _name in ("isfinite", "isinf", "isnan"):
    _register_test(_name)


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
    """Element-wise closeness. The tolerances are strings, to keep their digits."""
    bounds = float(rtol if relative is None else relative), float(atol if absolute is None else absolute)
    return torch.isclose(x, y, *bounds, equal_nan)


@op("equal_all: X Y -> Out~", lambda x, y: Spec((), VarType.BOOL), grad=False, scalars=True)
def equal_all(x: Tensor, y: Tensor) -> Tensor:
    if x.shape != y.shape:
        return x.new_zeros((), dtype=torch.bool)
    return ((x - y).abs() < 1e-8 if x.is_floating_point() else x == y).all()


def _verdict_shape(x: Spec, y: Spec, *_: object, **__: object) -> Spec:
    require_alike(x, y)
    return Spec((), VarType.BOOL)


@op("allclose: Input Other Rtol? Atol? -> Out~", _verdict_shape, grad=False, scalars=True)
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
    """Whether all elements are close. In a model that 2.x saved, the tolerances are strings."""
    bounds = float(rtol if relative is None else relative), float(atol if absolute is None else absolute)
    return torch.isclose(x, y, *bounds, equal_nan).all()
