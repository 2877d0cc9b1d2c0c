"""The methods and properties that concern a tensor as an object: its hooks, its memory and its device."""

import itertools
import math
import operator
from collections.abc import Callable
from typing import NoReturn, TypeVar, cast

from oarlock.eager import watch
from oarlock.eager.hooks import GradientHook, HookHandle, Hooks
from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError, ArgumentTypeError, RunError, UnsupportedError
from oarlock.frontend.dygraph.base import Tracer
from oarlock.frontend.mode import Untraced, current_tracer
from oarlock.frontend.places import CPUPlace, Place, place_named
from oarlock.frontend.to_static import builder
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.types import DTYPE_NAMES, VarType, as_dtype
from oarlock.ir.variable import Variable
from oarlock.runtime.lod_tensor import LoDTensor

_F = TypeVar("_F", bound=Callable[..., object])

METHODS: dict[str, object] = {}
PROPERTIES: dict[str, Callable[..., object]] = {}  # a program may set attributes of these names for its own use


def _method(function: _F) -> _F:
    METHODS[function.__name__] = function
    return function


def _eager(x: object, user: str) -> VarBase:
    if not isinstance(x, VarBase):
        current_tracer(user)
        raise ArgumentTypeError(f"{user} takes a tensor, but got {type(x).__name__}")
    return x


# Gradients


@_method
def register_hook(x: Variable, hook: GradientHook) -> HookHandle:
    """Calls `hook` with the tensor's gradient in each backward pass. What it returns takes the gradient's place."""
    if builder.current():  # a saved model holds no Python
        return HookHandle(Hooks(), hook)
    if x.stop_gradient:
        raise RunError(f"'{x.name}' has stop_gradient set, so a hook on its gradient would never run")
    if not callable(hook):
        raise ArgumentTypeError(f"a hook must be a function, but got {type(hook).__name__}")
    return HookHandle(Hooks.of(_eager(x, "register_hook")), hook)


@_method
def _register_backward_hook(x: VarBase, hook: Callable[[], object]) -> None:
    """Calls `hook` whenever a backward pass has added to this leaf's gradient."""
    if x.origin is not None or x.stop_gradient:
        raise ArgumentError(f"'{x.name}' is not a leaf that needs a gradient")
    Hooks.of(x).after_sum.append(hook)


@_method
def retain_grads(x: Variable) -> None:
    """Differs: every tensor keeps its gradient for as long as it lives, so there is nothing to ask for."""


@_method
def detach_(x: VarBase) -> VarBase:
    """Takes the tensor off the tape. Its earlier uses keep their gradients."""
    watch.interrupt("detaches a tensor in place")
    if x.origin is None:
        x.stop_gradient = True
    else:
        x.track, x.origin, x._earlier_track = x.detach().track, None, None
    return x


@_method
def _zero_grads(x: VarBase) -> None:
    x.clear_gradient()


@_method
def _set_grad_ivar(x: VarBase, value: VarBase) -> None:
    x.grad = value


METHODS["_copy_gradient_from"] = _set_grad_ivar
PROPERTIES |= {"grad_": operator.attrgetter("grad"), "grad_fn": operator.attrgetter("origin")}


# Memory


@_method
def copy_(x: VarBase, src: VarBase, blocking: bool = True) -> None:
    """Takes a copy of another tensor's values and shape, with no gradient."""
    values = _eager(src, "copy_").values()
    if x._data is None:
        x.stop_gradient, x.persistable = src.stop_gradient, src.persistable
    elif x.dtype != src.dtype:
        raise ArgumentError(f"'{x.name}' is {x.spec}, so it cannot take the values of {src.spec}")
    x.replace(values if x._data is None else values.to(x.values().device), is_own=False)


@_method
def reconstruct_from_(x: VarBase, src: VarBase, *_: object) -> None:
    """Becomes another tensor in all but its name."""
    x.replace(_eager(src, "reconstruct_from_").values(), is_own=False)
    x.track, x.origin, x.lod = src.track, src.origin, src.lod


@_method
def _share_buffer_to(x: VarBase, other: VarBase) -> None:
    """Makes `other` a view of this tensor, in its own shape if that holds as many elements."""
    other._become_view(x, other.shape if other.shape and math.prod(other.shape) == math.prod(x.shape) else x.shape)


@_method
def _share_underline_tensor_to(x: VarBase, other: VarBase) -> None:
    other._become_view(x, x.shape)


@_method
def _is_shared_buffer_with(x: VarBase, other: VarBase) -> bool:
    return x._data is not None and (x is other or (x._views is not None and x._views is other._views))


METHODS["_is_shared_underline_tensor_with"] = _is_shared_buffer_with


@_method
def _clear_data(x: VarBase) -> None:
    """Frees the values, and keeps the shape and the dtype."""
    watch.interrupt("frees a tensor's values")
    x._declared, x._data, x._views = x.spec, None, None


METHODS["_clear"] = _clear_data


@_method
def _is_initialized(x: VarBase) -> bool:
    return x._data is not None


METHODS["_is_dense_tensor_hold_allocation"] = _is_initialized


@_method
def _numel(x: VarBase) -> int:
    return math.prod(x.shape)


@_method
def _inplace_version(x: VarBase) -> int:
    """How often the program has written to this tensor."""
    watch.interrupt("reads a tensor's version")
    return x._writes


@_method
def _bump_inplace_version(x: VarBase) -> None:
    x._writes += 1


PROPERTIES["inplace_version"] = _inplace_version


@_method
def get_tensor(x: VarBase) -> LoDTensor:
    return x.value().get_tensor()


@_method
def data_ptr(x: VarBase) -> int:
    """The address of the values, which the next write to the tensor may change."""
    return x.values().data_ptr()


@_method
def get_strides(x: Variable) -> list[int]:
    """Differs: every tensor behaves as a contiguous one, so these follow from its shape."""
    return [*itertools.accumulate(x.shape[:0:-1], operator.mul, initial=1)][::-1][: len(x.shape)]


PROPERTIES |= {"strides": get_strides, "offset": lambda x: 0}
PROPERTIES["layout"] = lambda x: "NCHW"
METHODS |= {"contiguous": lambda x: x, "is_contiguous": lambda x: True, "is_dist": lambda x: False}


# Kinds of storage


@_method
def is_selected_rows(x: Variable) -> bool:
    return x.type == VarType.SELECTED_ROWS


@_method
def is_dense(x: Variable) -> bool:
    return x.type == VarType.LOD_TENSOR


@_method
def rows(x: VarBase) -> list[int]:
    """The rows that a sparse gradient holds."""
    if x.type != VarType.SELECTED_ROWS:
        raise ArgumentError(f"'{x.name}' is dense, so it has no list of rows")
    return x._data.rows.tolist()


def _lacking(name: str, what: str) -> Callable[..., NoReturn]:
    def method(x: Variable, *args: object, **kwargs: object) -> NoReturn:
        raise UnsupportedError(f"Tensor.{name} needs {what}, which oarlock does not have")

    method.__doc__ = f"Raises: always, because oarlock has no {what}."
    return method


METHODS |= {name: _lacking(name, "tensors of strings") for name in ("get_map_tensor", "set_string_list", "set_vocab")}
METHODS["get_selected_rows"] = _lacking("get_selected_rows", "SelectedRows objects")
PROPERTIES |= dict.fromkeys(("dist_attr", "num_shard", "placements", "process_mesh"), lambda x: None)


# Devices


def moved(x: Variable, place: Place | str) -> Variable:
    if builder.current() or not isinstance(x, VarBase):  # a program runs wherever its executor is
        return x
    return Tracer(place=place).moved(x)


@_method
def _copy_to(x: VarBase, place: Place, blocking: bool = True) -> VarBase:
    copy = cast(VarBase, moved(x._detached_copy(), place))
    copy.persistable = x.persistable
    return copy


@_method
def pin_memory(x: Variable, blocking: bool = True) -> Variable:
    """Differs: gives the tensor in ordinary memory on the CPU."""
    return moved(x, CPUPlace())


@_method
def to(x: Variable, *args: object, **kwargs: object) -> Variable:
    """The tensor on a `device`, with a `dtype`, or like an `other` tensor.

    Differs: the tensor itself stays as it is, as from Paddle 3 on, and gradients pass through a change of dtype.
    """
    if unknown := kwargs.keys() - {"blocking", "device", "dtype", "other"}:
        raise ArgumentTypeError(f"to has no parameter {min(unknown)!r}")
    for given in (*args, *kwargs.values()):
        if isinstance(given, Variable):
            x = moved(x, given.place) if isinstance(given, VarBase) else x
            given = given.dtype
        if isinstance(given, Place) or (isinstance(given, str) and given not in DTYPE_NAMES.values()):
            x = moved(x, place_named(given))
        elif given is not None and not isinstance(given, bool) and x.dtype != as_dtype(cast(DTypeLike, given)):
            x = x.astype(cast(DTypeLike, given))
    return x


@_method
def _to(
    x: VarBase, device: Place | str | None = None, dtype: DTypeLike | None = None, blocking: bool | None = None
) -> VarBase:
    """As `to`, in place."""
    with Untraced():
        converted = cast(VarBase, to(x, device, dtype))
    if converted is not x:
        x.replace(converted.values(), is_own=True)
        if (gradient := x._grad_ivar()) is not None:
            x.track.gradient = gradient.values().to(converted.values())
    return x


PROPERTIES["_place_str"] = lambda x: str(x.place)
