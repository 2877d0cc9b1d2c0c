"""What the layer functions share."""

import numbers
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from oarlock.errors import ArgumentError
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable

F = TypeVar("F", bound=Callable[..., Any])
Create = Callable[..., Any]  # the `create_parameter` of a helper or of a dygraph layer


def apply(
    op_type: str,
    inputs: Mapping[str, Any],
    attrs: Mapping[str, Any] | None = None,
    name: str | None = None,
    *,
    layer: str | None = None,
    act: str | None = None,
    **out: Any,
) -> Any:
    """A layer that is one operator. Its outputs are named after `name`, or else after `layer` or the operator."""
    if name is None and act is None:
        return call(op_type, inputs, attrs, out=out, layer=layer)
    helper = LayerHelper(layer or op_type, name=name, act=act)
    return helper.append_activation(helper.call(op_type, inputs, attrs, **out))


def named(name: str, function: F) -> F:
    function.__name__ = function.__qualname__ = name
    return function


def without_gradient(variable: Variable) -> Variable:
    variable.stop_gradient = True
    return variable


def choice(argument: str, value: Any, *allowed: str) -> str:
    if value not in allowed:
        raise ArgumentError(f"{argument} must be {' or '.join(map(repr, allowed))}, but got {value!r}")
    return value


def per_axis(argument: str, value: Any, rank: int) -> list[Any]:
    """One number for all spatial axes, or one for each."""
    values = [value] * rank if isinstance(value, numbers.Real) else list(value) if hasattr(value, "__len__") else []
    if len(values) != rank:
        raise ArgumentError(f"{argument} must be an integer or a list of {rank}, but got {value!r}")
    return values


def positive_per_axis(argument: str, value: Any, rank: int) -> list[Any]:
    values = per_axis(argument, value, rank)
    if min(values) <= 0:
        raise ArgumentError(f"{argument} must be positive, but got {value!r}")
    return values


def window_attrs(padding: Any, stride: Any, rank: int, data_format: str) -> dict[str, Any]:
    """`padding` is "SAME", "VALID", a number, one or two for each spatial axis, or a pair for every axis."""
    choice("data_format", data_format, *(("NCHW", "NHWC") if rank == 2 else ("NCDHW", "NDHWC")))
    attrs = {"strides": positive_per_axis("stride", stride, rank), "data_format": data_format}
    if isinstance(padding, str):
        return {
            **attrs,
            "paddings": [0] * rank,
            "padding_algorithm": choice("padding", padding.upper(), "SAME", "VALID"),
        }
    if isinstance(padding, (list, tuple)) and len(padding) == rank + 2 and isinstance(padding[0], (list, tuple)):
        pairs = list(padding)
        if any([*pairs.pop(0), *pairs.pop(-1 if data_format[-1] == "C" else 0)]):
            raise ArgumentError(f"the batch and channel axes cannot be padded, but got {padding!r}")
        padding = [amount for pair in pairs for amount in pair]
    if isinstance(padding, (list, tuple)) and len(padding) == 2 * rank:
        return {**attrs, "paddings": padding[::2] if padding[::2] == padding[1::2] else padding}
    return {**attrs, "paddings": per_axis("padding", padding, rank)}


def channel_count(helper: LayerHelper, data_format: str, *ranks: int) -> int:
    return channels_of(helper.input(), helper.layer_type, data_format, *ranks)


def channels_of(x: Variable, layer: str, data_format: str, *ranks: int) -> int:
    if len(x.shape) not in ranks:
        raise ArgumentError(
            f"{layer} needs an input with {' or '.join(map(str, ranks))} axes, but '{x.name}' is {x.spec}"
        )
    channels = x.shape[-1 if data_format[-1] == "C" else 1]
    if channels < 0:
        raise ArgumentError(f"{layer} needs to know the number of channels, but '{x.name}' is {x.spec}")
    return channels


def placed(made: Variable, device: str | None, stop_gradient: bool) -> Variable:
    """The executor chooses the device, which changes no result."""
    if device is not None:
        choice("device", device, "cpu", "gpu")
    made.stop_gradient = stop_gradient
    return made
