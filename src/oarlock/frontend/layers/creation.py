"""Tensors of one value, or of evenly spaced values."""

from typing import Any

from oarlock.frontend.layers import tensors
from oarlock.frontend.layers.common import apply, placed
from oarlock.frontend.layers.tensors import cast, fill_constant
from oarlock.ir.types import as_dtype
from oarlock.ir.variable import Variable

__all__ = ["arange", "full", "full_like", "linspace", "sequence_mask"]


def full(
    shape: Any,
    fill_value: Any,
    out: Variable | None = None,
    dtype: Any = None,
    device: str | None = None,
    stop_gradient: bool = True,
    name: str | None = None,
) -> Variable:
    made = fill_constant(shape, "float32" if dtype is None else dtype, fill_value, out=out)
    return placed(made, device, stop_gradient)


def full_like(
    input: Variable,
    fill_value: float,
    out: Variable | None = None,
    dtype: Any = None,
    device: str | None = None,
    stop_gradient: bool = True,
    name: str | None = None,
) -> Variable:
    attrs = {"value": fill_value, "dtype": None if dtype is None else as_dtype(dtype)}
    return placed(apply("fill_any_like", {"X": input}, attrs, name, layer="full_like", Out=out), device, stop_gradient)


def linspace(start: Any, stop: Any, num: Any, dtype: Any = None, name: str | None = None) -> Variable:
    """`num` values from `start` to `stop`, both included."""
    floating = "float32" if dtype is None else dtype
    given = {"Start": (start, floating), "Stop": (stop, floating), "Num": (num, "int32")}
    inputs = {slot: x if isinstance(x, Variable) else fill_constant([1], kind, x) for slot, (x, kind) in given.items()}
    made = apply("linspace", inputs, name=name)
    return made if dtype is None or made.dtype == as_dtype(dtype) else cast(made, dtype)


def arange(start: Any, end: Any, step: Any = 1, dtype: Any = None, name: str | None = None) -> Variable:
    return tensors.range(start, end, step, dtype or getattr(start, "dtype", "float32"))


def sequence_mask(
    x: Variable, maxlen: int | Variable | None = None, dtype: Any = "int64", name: str | None = None
) -> Variable:
    """mask[..., t] = t < x[...], for t below `maxlen` or else the greatest of x."""
    return apply("sequence_mask", {"X": x}, {"maxlen": maxlen, "out_dtype": as_dtype(dtype)}, name)
