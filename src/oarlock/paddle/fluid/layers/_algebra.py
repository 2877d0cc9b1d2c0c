"""The small functions of linear algebra and indexing that 1.8 added."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.frontend.layers import activations, tensors
from oarlock.frontend.layers.arithmetic import reduce_sum
from oarlock.frontend.layers.common import apply, choice
from oarlock.frontend.layers.shapes import reshape, slice, where
from oarlock.ir.types import as_dtype
from oarlock.ir.variable import Variable

__all__ = [
    "addcmul", "allclose", "arange", "clamp", "cross", "diag_embed", "dist", "dot", "elementwise_equal",
    "index_sample", "index_select", "kron", "log1p", "logsumexp", "meshgrid", "nonzero", "randn", "roll", "trace",
]  # fmt: skip


def arange(start: Any, end: Any, step: Any = 1, dtype: Any = None, name: str | None = None) -> Variable:
    return tensors.range(start, end, step, dtype or getattr(start, "dtype", "float32"))


def randn(
    shape: Sequence[int],
    out: Variable | None = None,
    dtype: Any = None,
    device: str | None = None,
    stop_gradient: bool = True,
    name: str | None = None,
) -> Variable:
    """Differs: It draws afresh at every run. Paddle 1.8 fixed a seed when the layer was made."""
    if device is not None:
        choice("device", device, "cpu", "gpu")
    attrs = {"shape": shape, "dtype": as_dtype(dtype or "float32")}
    made = apply("gaussian_random", {}, attrs, name, layer="randn", Out=out)
    made.stop_gradient = stop_gradient
    return made


def clamp(
    input: Variable, min: Any = None, max: Any = None, output: Variable | None = None, name: str | None = None
) -> Variable:
    """Differs: No `min` means no lower bound. Paddle 1.8 took 0."""
    bounds = {"min": -math.inf if min is None else min, "max": math.inf if max is None else max}
    return apply("clip", {"X": input}, bounds, name, layer="clamp", Out=output)


def addcmul(
    input: Variable,
    tensor1: Variable,
    tensor2: Variable,
    value: float = 1.0,
    out: Variable | None = None,
    name: str | None = None,
) -> Variable:
    """input + value * tensor1 * tensor2."""
    term = apply("elementwise_mul", {"X": tensor1, "Y": tensor2}) * value
    return apply("elementwise_add", {"X": input, "Y": term}, name=name, Out=out)


def allclose(
    input: Variable,
    other: Variable,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = False,
    name: str | None = None,
) -> Variable:
    """Whether |input - other| <= atol + rtol * |other| everywhere."""
    return apply(
        "allclose", {"Input": input, "Other": other}, {"rtol": rtol, "atol": atol, "equal_nan": equal_nan}, name
    )


def elementwise_equal(x: Variable, y: Variable, name: str | None = None) -> Variable:
    return apply("equal", {"X": x, "Y": y}, name=name, layer="elementwise_equal")


def log1p(x: Variable, out: Variable | None = None, name: str | None = None) -> Variable:
    return apply("log1p", {"X": x}, name=name, Out=out)


def logsumexp(
    x: Variable, dim: Any = None, keepdim: bool = False, out: Variable | None = None, name: str | None = None
) -> Variable:
    total = reduce_sum(activations.exp(x), dim, keepdim)
    return apply("log", {"X": total}, name=name, Out=out)


def dot(x: Variable, y: Variable, name: str | None = None) -> Variable:
    """Of two vectors, or of each pair of rows."""
    return apply("dot", {"X": x, "Y": y}, name=name)


def cross(input: Variable, other: Variable, dim: int | None = None) -> Variable:
    """By default along the first axis of size 3."""
    return apply("cross", {"X": input, "Y": other}, {"dim": dim or None})


def dist(x: Variable, y: Variable, p: float = 2) -> Variable:
    """The p-norm of x - y."""
    return apply("dist", {"X": x, "Y": y}, {"p": float(p)})


def kron(x: Variable, y: Variable, out: Variable | None = None, name: str | None = None) -> Variable:
    return apply("kron", {"X": x, "Y": y}, name=name, Out=out)


def diagonal_offset(x: Variable, offset: int, rows: int, columns: int) -> int:
    """The offset for the operator `trace`, whose rows are the earlier axis whichever is named first."""
    rank = max(len(x.shape), 1)
    return offset if rows % rank < columns % rank else -offset


def trace(
    input: Variable, offset: int = 0, dim1: int = 0, dim2: int = 1, out: Variable | None = None, name: str | None = None
) -> Variable:
    """Differs: `dim1` gives the rows even if it is the later axis, as in NumPy."""
    offset = diagonal_offset(input, offset, dim1, dim2)
    return apply("trace", {"Input": input}, {"offset": offset, "dim1": dim1, "dim2": dim2}, name, Out=out)


def diag_embed(input: Any, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Variable:
    """Matrices with the last axis as a diagonal."""
    x = input if isinstance(input, Variable) else tensors.assign(input)
    return apply("diag_embed", {"Input": x}, {"offset": offset, "dim1": dim1, "dim2": dim2})


def roll(input: Variable, shifts: Any, dims: Any = None) -> Variable:
    """Without `dims`, as if the input were flat."""
    attrs = {"shifts": np.ravel(shifts).tolist(), "dims": [0] if dims is None else np.ravel(dims).tolist()}
    if dims is not None:
        return apply("roll", {"X": input}, attrs)
    return reshape(apply("roll", {"X": reshape(input, [-1, 1])}, attrs), input.shape)


def meshgrid(input: Sequence[Variable], name: str | None = None) -> list[Variable]:
    return apply("meshgrid", {"X": list(input)}, name=name)


def index_select(input: Variable, index: Variable, dim: int = 0) -> Variable:
    return apply("index_select", {"X": input, "Index": index}, {"dim": dim})


def index_sample(x: Variable, index: Variable) -> Variable:
    """out[i, j] = x[i, index[i, j]]."""
    return apply("index_sample", {"X": x, "Index": index})


def nonzero(input: Variable, as_tuple: bool = False) -> Any:
    """The coordinates of each element that is not 0; with `as_tuple`, a column of them for each axis."""
    found = where(input)
    if not as_tuple:
        return found
    return tuple(slice(found, [1], [axis], [axis + 1]) for axis in range(len(input.shape)))
