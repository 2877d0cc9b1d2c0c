"""Tensors of one value, or of evenly spaced values."""

from oarlock.frontend.layers import tensors
from oarlock.frontend.layers.common import apply, with_creation_options
from oarlock.frontend.layers.tensors import cast, fill_constant
from oarlock.ir.aliases import DTypeLike, IntOrTensor, NumberOrTensor, ShapeOrTensor
from oarlock.ir.types import as_dtype
from oarlock.ir.variable import Variable

__all__ = ["arange", "full", "full_like", "linspace", "sequence_mask"]


def full(
    shape: ShapeOrTensor,
    fill_value: NumberOrTensor,
    out: Variable | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    stop_gradient: bool = True,
    name: str | None = None,
) -> Variable:
    """Creates a tensor filled with `fill_value`."""
    result = fill_constant(shape, "float32" if dtype is None else dtype, fill_value, out=out)
    return with_creation_options(result, device, stop_gradient)


def full_like(
    input: Variable,
    fill_value: float,
    out: Variable | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    stop_gradient: bool = True,
    name: str | None = None,
) -> Variable:
    """Creates a tensor of the input's shape, filled with `fill_value`."""
    attrs = {"value": fill_value, "dtype": None if dtype is None else as_dtype(dtype)}
    return with_creation_options(
        apply("fill_any_like", {"X": input}, attrs, name, layer="full_like", Out=out), device, stop_gradient
    )


def linspace(
    start: NumberOrTensor,
    stop: NumberOrTensor,
    num: IntOrTensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Variable:
    """Returns `num` evenly spaced values from `start` to `stop`, both included."""
    floating = "float32" if dtype is None else dtype
    given = {"Start": (start, floating), "Stop": (stop, floating), "Num": (num, "int32")}
    inputs = {slot: x if isinstance(x, Variable) else fill_constant([1], kind, x) for slot, (x, kind) in given.items()}
    result = apply("linspace", inputs, name=name)
    return result if dtype is None or result.dtype == as_dtype(dtype) else cast(result, dtype)


def arange(
    start: NumberOrTensor,
    end: NumberOrTensor,
    step: NumberOrTensor = 1,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Variable:
    return tensors.range(start, end, step, dtype or getattr(start, "dtype", "float32"))


def sequence_mask(
    x: Variable, maxlen: int | Variable | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> Variable:
    """Converts lengths to a mask: mask[..., t] = t < x[...], for t below `maxlen` or else the largest length."""
    return apply("sequence_mask", {"X": x}, {"maxlen": maxlen, "out_dtype": as_dtype(dtype)}, name)
