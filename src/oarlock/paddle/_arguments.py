"""What the tensor functions share."""

import contextlib
import functools
import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar, cast

from oarlock.eager import watch
from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend import layers
from oarlock.frontend.default_dtype import get_default_dtype
from oarlock.frontend.layers.common import apply, named
from oarlock.frontend.mode import Untraced
from oarlock.ir.aliases import DTypeLike, IntOrTensor, NumberOrTensor
from oarlock.ir.dialect import dialect
from oarlock.ir.dispatch import call, current_builder
from oarlock.ir.types import COMPLEX, FLOATING, VarType, as_dtype, complex_of, dtype_name
from oarlock.ir.variable import Variable

Name = str | None
Axes = int | Sequence[int] | Variable | None
Function = Callable[..., Variable]
F = TypeVar("F", bound=Function)

_BY_WIDTH = ("bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64")


class Unary(Protocol):
    def __call__(self, x: Variable, name: Name = None) -> Variable: ...


class Binary(Protocol):
    def __call__(self, x: Variable, y: Variable, name: Name = None) -> Variable: ...


class Reduction(Protocol):
    def __call__(self, x: Variable, axis: Axes = None, keepdim: bool = False, name: Name = None) -> Variable: ...


def dtype_or_default(dtype: DTypeLike | None) -> VarType:
    return as_dtype(get_default_dtype() if dtype is None else dtype)


def checked(x: object, function: str) -> Variable:
    if not isinstance(x, Variable):
        advice = "paddle.to_tensor makes one."
        raise ArgumentTypeError(f"{function} takes a tensor, but got {type(x).__name__}", advice)
    return x


def rank_of(x: object) -> int:
    return len(checked(x, "this function").spec.shape)


def axis_of(x: Variable, axis: int) -> int:
    """The axis counted from 0. A 0-D tensor accepts 0 and -1."""
    if not -(count := rank_of(x) or 1) <= int(axis) < count:
        raise ArgumentError(f"axis {axis} is out of range for '{x.name}', which is {x.spec}")
    return int(axis) % count


def as_list(value: Axes) -> list[int]:
    """Turns None, one integer or several into a list. In dygraph mode a tensor may hold them."""
    if isinstance(value, Variable):
        return value.numpy().reshape(-1).tolist()
    if value is None:
        return []
    return [value] if isinstance(value, (int, numbers.Real)) else list(value)


def size_along(x: Variable, axis: int) -> IntOrTensor:
    """Returns the size of an axis: an integer if it is known, and otherwise a tensor."""
    return x.shape[axis] if x.spec.shape[axis] >= 0 else layers.shape(x)[axis]


def sizes_of(x: Variable) -> list[IntOrTensor]:
    return [size_along(x, axis) for axis in range(rank_of(x))]


def cast_if_needed(x: Variable, dtype: DTypeLike | None) -> Variable:
    return x if dtype is None or x.dtype == as_dtype(dtype) else layers.cast(x, dtype)


def scalar_shape() -> list[int]:
    return [] if dialect().has_zero_dim else [1]


def tensor_of(value: NumberOrTensor, dtype: DTypeLike) -> Variable:
    return (
        cast_if_needed(value, dtype)
        if isinstance(value, Variable)
        else layers.fill_constant(scalar_shape(), dtype, value)
    )


def broadcast_together(*tensors: Variable) -> list[Variable]:
    """Broadcasts tensors to one shape. Adding zeros like each of them finds that shape even if sizes are unknown."""
    zeros = [call("fill_any_like", {"X": each}, {"dtype": VarType.INT32}) for each in tensors]
    like = functools.reduce(layers.elementwise_add, zeros)
    if -1 in like.spec.shape:  # which Paddle 2.4 cannot run in `expand_as_v2`
        sizes = sizes_of(like)
        return [apply("expand_v2", {"X": each}, {"shape": sizes}, layer="expand") for each in tensors]
    return [apply("expand_as_v2", {"X": each, "Y": like}, {"target_shape": like.spec.shape}) for each in tensors]


def unary(name: str, op_type: str | None = None) -> Unary:
    """Makes `name(x)`, which applies the operator of that name, or else `op_type`."""

    def function(x: Variable, name: Name = None) -> Variable:
        return apply(op_type or function.__name__, {"X": x}, name=name)

    return named(name, function)


def of_one_kind(function: str, x: Variable, y: Variable) -> tuple[Variable, Variable]:
    """Casts both operands to a dtype that holds either, but refuses to mix floats with integers."""
    if x.dtype in COMPLEX or y.dtype in COMPLEX:
        dtype = complex_of(x.dtype, y.dtype)
        return cast_if_needed(x, dtype), cast_if_needed(y, dtype)
    if (x.dtype in FLOATING) != (y.dtype in FLOATING):
        mixed = f"{dtype_name(x.dtype)} and {dtype_name(y.dtype)}"
        raise ArgumentTypeError(f"{function} needs operands of one dtype, but got {mixed}")
    wider = max(dtype_name(x.dtype), dtype_name(y.dtype), key=_BY_WIDTH.index)
    dtype = as_dtype("float32" if wider == "bfloat16" else wider)
    return cast_if_needed(x, dtype), cast_if_needed(y, dtype)


def binary(name: str, op_type: str | None = None) -> Binary:
    """Makes `name(x, y)`, which applies the operator of that name, or else `op_type`."""

    def function(x: Variable, y: Variable, name: Name = None) -> Variable:
        if isinstance(x, Variable) and isinstance(y, Variable) and x.dtype != y.dtype:
            x, y = of_one_kind(function.__name__, x, y)
        return apply(op_type or function.__name__, {"X": x, "Y": y}, name=name)

    return named(name, function)


def reduction_attrs(axis: Axes, keepdim: bool) -> dict[str, object]:
    axes = as_list(axis)
    return {"dim": axes or [0], "keep_dim": keepdim, "reduce_all": not axes}


def reduction(layer: str) -> Reduction:
    """Makes a function that applies the operator `reduce_<layer>` along some axes, by default all."""

    def function(x: Variable, axis: Axes = None, keepdim: bool = False, name: Name = None) -> Variable:
        return apply(f"reduce_{layer}", {"X": x}, reduction_attrs(axis, keepdim), name, layer=layer)

    return named(layer, function)


def overwrite(x: Any, result: Any) -> Variable:
    """Replaces the value of `x` with `result`, in place. Tensors computed from `x` earlier keep their values."""
    if not current_builder().is_eager:
        call("assign", {"X": result}, out={"Out": x})
        x.stop_gradient = x.stop_gradient and result.stop_gradient
        return x
    recording, before = current_builder().training, (x.track, x.origin)
    if recording and not x.stop_gradient and x.origin is None:
        raise ArgumentError(
            f"'{x.name}' is a leaf that needs a gradient, so it cannot be changed in place",
            "Do it inside `with paddle.no_grad():`.",
        )
    if math.prod(result.spec.shape) != math.prod(x.spec.shape):
        raise ArgumentError(f"'{x.name}' is {x.spec}, so it cannot hold a result that is {result.spec}")
    call("assign", {"X": result}, out={"Out": x})
    if not (recording or x.mutable or before[0].stop):  # it keeps its gradient, and its place on the tape
        watch.interrupt("changes a tensor that has a gradient in place")
        x.track, x.origin = before
    elif x.mutable and recording and not result.stop_gradient:
        watch.interrupt("gives a parameter a computed value")
        x.track, x.origin = result.track, result.origin
    return x


def refill(x: Variable, values: Variable) -> Variable:
    """Like `overwrite`, but allowed on a leaf too."""
    with Untraced() if getattr(x, "origin", None) is None else contextlib.nullcontext():
        return overwrite(x, values)


def in_place(function: F) -> F:
    """Makes `<name>_`, which writes the result to its first argument."""

    @functools.wraps(function)
    def changing(x: Variable, *args: object, **kwargs: object) -> Variable:
        return overwrite(x, function(x, *args, **kwargs))

    return cast(F, named(f"{function.__name__}_", changing))


def with_in_place(function: F) -> tuple[F, F]:
    return function, in_place(function)
