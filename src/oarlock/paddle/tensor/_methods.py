"""The tensor functions as methods and properties of Variables and eager tensors."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Generic, TypeVar, cast

from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError
from oarlock.frontend.layers.tensors import create_parameter, create_tensor
from oarlock.frontend.places import CPUPlace, CUDAPlace, Place
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import rank_of, refill, unary, with_in_place
from oarlock.paddle.tensor import _indexed, _items, _object, creation, linalg, logic, random, sparse, stat

# The methods that are no function of `paddle.tensor`.
__all__ = [
    "T", "clear_grad", "cpu", "create_parameter", "create_tensor", "cuda", "dim", "fill_", "fill_diagonal_",
    "fill_diagonal_tensor", "fill_diagonal_tensor_", "is_leaf", "item", "ndim", "ndimension", "place", "sigmoid",
    "sigmoid_", "size", "zero_",
]  # fmt: skip

# These take no tensor as their first argument, or are an attribute already.
_NOT_METHODS = {*creation.__all__, *random.__all__, "einsum", "shape"} - {
    "cauchy_", "clone", "diag", "diag_embed", "diagflat", "exponential_", "geometric_", "multinomial", "normal_",
    "polar", "tril", "tril_", "triu", "triu_", "uniform_",
}  # fmt: skip


_T = TypeVar("_T")


class _Computed(Generic[_T]):
    """Like a property, except that a program may set an attribute of the same name on a tensor."""

    def __init__(self, function: Callable[[Any], _T]) -> None:
        self._function = function

    def __get__(self, x: object, owner: type | None = None) -> _T:
        return cast(_T, self) if x is None else self._function(x)


def item(x: Variable, *position: int) -> float:
    """The element at a flat position, at coordinates, or the only one."""
    try:
        return x.numpy().item(*position)
    except (ValueError, IndexError) as error:
        raise ArgumentError(f"item: {error}, but '{x.name}' is {x.spec}") from None


def fill_(x: Variable, value: float) -> Variable:
    return refill(x, creation.full(x.shape, value, x.dtype))


def zero_(x: Variable) -> Variable:
    return refill(x, creation.zeros_like(x))


def cpu(x: Variable) -> Variable:
    return _object.moved(x, CPUPlace())


def cuda(x: Variable, device_id: int | None = 0, blocking: bool = True) -> Variable:
    return _object.moved(x, CUDAPlace(device_id or 0))


def _place(x: VarBase) -> Place:
    device = x.values().device
    return CPUPlace() if device.type == "cpu" else CUDAPlace(device.index)


def _size(x: Variable) -> int:
    """As in Paddle, that of a Variable in a program is a method."""
    return math.prod(x.shape) if isinstance(x, VarBase) else cast(int, partial(stat.numel, x))


def clear_grad(x: Variable, set_to_zero: bool = True) -> None:
    cast(VarBase, x).clear_gradient(set_to_zero)


T: _Computed[Variable] = _Computed(lambda x: linalg.transpose(x, range(rank_of(x))[::-1]))
is_leaf: _Computed[bool] = _Computed(lambda x: x.origin is None)
ndim, place, size = _Computed(rank_of), _Computed(_place), _Computed(_size)
dim = ndimension = rank_of
fill_diagonal_, fill_diagonal_tensor = _indexed.fill_diagonal_, _indexed.fill_diagonal_tensor
fill_diagonal_tensor_ = _indexed.fill_diagonal_tensor_
sigmoid, sigmoid_ = with_in_place(unary("sigmoid"))


def table(functions: Mapping[str, object]) -> dict[str, object]:
    """The attributes to add to Variable, given the functions of `paddle.tensor`."""
    return {
        **{name: function for name, function in functions.items() if name not in _NOT_METHODS},
        **{name: globals()[name] for name in __all__},
        **{name: getattr(sparse, name) for name in sparse.__all__},
        **_object.METHODS,
        **{name: _Computed(function) for name, function in _object.PROPERTIES.items()},
        "__and__": logic.bitwise_and,
        "__getitem__": _items.get_item,
        "__invert__": logic.bitwise_not,
        "__matmul__": linalg.matmul,
        "__or__": logic.bitwise_or,
        "__setitem__": _items.set_item,
        "__xor__": logic.bitwise_xor,
    }
