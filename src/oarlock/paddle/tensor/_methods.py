"""The tensor functions as methods and properties of Variables and eager tensors."""

import contextlib
import math
import types
from collections.abc import Callable
from typing import Any

from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError
from oarlock.frontend.dygraph.base import Tracer
from oarlock.frontend.mode import Untraced, current_tracer
from oarlock.frontend.places import CPUPlace, CUDAPlace, Place
from oarlock.paddle import tensor
from oarlock.paddle._arguments import overwrite, rank_of
from oarlock.paddle.tensor import _items, linalg

# These take no tensor as their first argument.
_NOT_METHODS = {*tensor.creation.__all__, *tensor.random.__all__, "broadcast_shape", "einsum"} - {"clone"}


def _item(x: Any, *position: int) -> Any:
    """The element at a flat position, at coordinates, or the only one."""
    try:
        return x.numpy().item(*position)
    except (ValueError, IndexError) as error:
        raise ArgumentError(f"item: {error}, but '{x.name}' is {x.spec}") from None


def _refill(x: Any, values: Any) -> Any:
    """Allowed on a leaf too. A computed tensor no longer depends on what it came from."""
    with Untraced() if getattr(x, "origin", None) is None else contextlib.nullcontext():
        return overwrite(x, values)


def _place(x: Any) -> Place:
    device = x.values().device
    return CPUPlace() if device.type == "cpu" else CUDAPlace(device.index)


def _moved(x: Any, place: Place) -> Any:
    current_tracer("moving a tensor")
    return Tracer(place=place).moved(x)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(tensor, name) for name in tensor.__all__ if name not in _NOT_METHODS},
    **{name: getattr(linalg, name) for name in ("matrix_power", "solve")},
    "__getitem__": _items.get_item,
    "__setitem__": _items.set_item,
    "clear_grad": VarBase.clear_gradient,
    "cpu": lambda x: _moved(x, CPUPlace()),
    "cuda": lambda x, device_id=0, blocking=True: _moved(x, CUDAPlace(device_id or 0)),
    "dim": rank_of,
    "fill_": lambda x, value: _refill(x, tensor.full(x.shape, value, x.dtype)),
    "item": _item,
    "ndimension": rank_of,
    "uniform_": lambda x, min=-1.0, max=1.0, seed=0: _refill(x, tensor.uniform(x.shape, x.dtype, min, max, seed)),
    "zero_": lambda x: _refill(x, tensor.zeros_like(x)),
}


def _binder(function: Callable[..., Any]) -> Callable[[Any], Any]:
    return lambda x: types.MethodType(function, x)


METHODS: dict[str, Callable[[Any], Any]] = {
    **{name: _binder(function) for name, function in _FUNCTIONS.items()},
    "T": lambda x: tensor.transpose(x, range(rank_of(x))[::-1]),
    "is_leaf": lambda x: x.origin is None,
    "ndim": rank_of,
    "place": _place,
    # As in Paddle, a Variable's is a method.
    "size": lambda x: math.prod(x.shape) if isinstance(x, VarBase) else types.MethodType(tensor.numel, x),
}
