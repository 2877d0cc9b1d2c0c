"""Tensors of one value, of evenly spaced values or of random integers."""

from typing import Any

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import apply, choice
from oarlock.frontend.layers.tensors import cast, fill_constant
from oarlock.ir.types import as_dtype
from oarlock.ir.variable import Variable

__all__ = ["full", "full_like", "linspace", "randint", "randperm"]


def _finished(made: Variable, device: str | None, stop_gradient: bool) -> Variable:
    """The executor chooses the device, which changes no result."""
    if device is not None:
        choice("device", device, "cpu", "gpu")
    made.stop_gradient = stop_gradient
    return made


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
    return _finished(made, device, stop_gradient)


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
    return _finished(
        apply("fill_any_like", {"X": input}, attrs, name, layer="full_like", Out=out), device, stop_gradient
    )


def linspace(start: Any, stop: Any, num: Any, dtype: Any = None, name: str | None = None) -> Variable:
    """`num` values from `start` to `stop`, both included."""
    floating = "float32" if dtype is None else dtype
    given = {"Start": (start, floating), "Stop": (stop, floating), "Num": (num, "int32")}
    inputs = {slot: x if isinstance(x, Variable) else fill_constant([1], kind, x) for slot, (x, kind) in given.items()}
    made = apply("linspace", inputs, name=name)
    return made if dtype is None or made.dtype == as_dtype(dtype) else cast(made, dtype)


def randint(
    low: int,
    high: int | None = None,
    shape: Any = None,
    out: Variable | None = None,
    dtype: Any = None,
    device: str | None = None,
    stop_gradient: bool = False,
    seed: int = 0,
    name: str | None = None,
) -> Variable:
    """From `low` up to but not including `high`, or with no `high` from 0 up to `low`."""
    low, high = (0, low) if high is None else (low, high)
    if low >= high:
        raise ArgumentError(f"randint needs low to be below high, but got {low} and {high}")
    attrs = {"low": low, "high": high, "shape": [1] if shape is None else shape, "seed": seed}
    attrs["dtype"] = as_dtype("int64" if dtype is None else dtype)
    return _finished(apply("randint", {}, attrs, name, Out=out), device, stop_gradient)


def randperm(
    n: int,
    out: Variable | None = None,
    dtype: Any = "int64",
    device: str | None = None,
    stop_gradient: bool = True,
    seed: int = 0,
) -> Variable:
    """The integers below `n` in a random order.

    Differs: a seed gives the same order at every run, but not the one that Paddle gives.
    """
    if n < 1:
        raise ArgumentError(f"randperm needs a positive n, but got {n}")
    made = apply("randperm", {}, {"n": n, "dtype": as_dtype(dtype), "seed": seed}, Out=out)
    return _finished(made, device, stop_gradient)
