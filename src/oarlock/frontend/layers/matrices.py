"""Layers that make, multiply or rearrange matrices."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend.layers import tensors
from oarlock.frontend.layers.common import apply, without_gradient
from oarlock.frontend.layers.shapes import expand, reshape
from oarlock.frontend.layers.tensors import assign, zeros
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir.types import as_dtype
from oarlock.ir.variable import Variable

__all__ = [
    "addmm", "bmm", "cross", "diag", "diag_embed", "dist", "dot", "eye", "flip", "kron", "pad_constant_like",
    "scatter_nd", "scatter_nd_add", "t", "trace", "tril", "triu",
]  # fmt: skip


def diag(diagonal: Variable | np.ndarray) -> Variable:
    """The square matrix with this diagonal. No gradient passes."""
    return apply("diag", {"Diagonal": diagonal if isinstance(diagonal, Variable) else assign(diagonal)})


def eye(
    num_rows: int,
    num_columns: int | None = None,
    batch_shape: Sequence[int] | None = None,
    dtype: Any = "float32",
    name: str | None = None,
) -> Variable:
    shape, batch = [num_rows, num_rows if num_columns is None else num_columns], list(batch_shape or ())
    if min(shape) < 0 or min(batch, default=1) < 1:
        raise ArgumentTypeError(f"eye cannot make the shape {[*batch, *shape]}")
    out = apply("eye", {}, {"num_rows": shape[0], "num_columns": shape[1], "dtype": as_dtype(dtype)}, name)
    return without_gradient(expand(reshape(out, [*[1] * len(batch), *shape]), [*batch, 1, 1])) if batch else out


def _called(helper: LayerHelper, op_type: str, x: Variable, **attrs: Any) -> Variable:
    """The result has the layer's own name, with no suffix."""
    return helper.call(op_type, {"X": x}, attrs, Out=helper.create_variable(name=helper.name))


def tril(input: Variable, diagonal: int = 0, name: str | None = None) -> Variable:
    """Zeroes what lies above that diagonal."""
    return _called(LayerHelper("tril", name=name), "tril_triu", input, diagonal=diagonal, lower=True)


def triu(input: Variable, diagonal: int = 0, name: str | None = None) -> Variable:
    """Zeroes what lies below that diagonal."""
    return _called(LayerHelper("triu", name=name), "tril_triu", input, diagonal=diagonal, lower=False)


def t(input: Variable, name: str | None = None) -> Variable:
    """The transpose of a matrix, or a vector as it is."""
    if len(input.shape) > 2:
        raise ArgumentError(f"t takes at most 2 axes, but '{input.name}' is {input.spec}; use transpose")
    return apply("transpose2", {"X": input}, {"axis": [1, 0]}, name, layer="t") if len(input.shape) == 2 else input


def flip(input: Variable, dims: Sequence[int], name: str | None = None) -> Variable:
    if name is None:
        return apply("flip", {"X": input}, {"dims": dims})
    return _called(LayerHelper("flip", name=name), "flip", input, dims=dims)


def bmm(x: Variable, y: Variable, name: str | None = None) -> Variable:
    """The products of two batches of matrices."""
    return apply("bmm", {"X": x, "Y": y}, name=name)


def addmm(
    input: Variable, x: Variable, y: Variable, alpha: float = 1.0, beta: float = 1.0, name: str | None = None
) -> Variable:
    """alpha * x @ y + beta * input."""
    return apply("addmm", {"Input": input, "X": x, "Y": y}, {"Alpha": alpha, "Beta": beta}, name)


def pad_constant_like(x: Variable, y: Variable, pad_value: float = 0.0, name: str | None = None) -> Variable:
    """Pads the end of each axis of `y`, to the shape of `x`."""
    return apply("pad_constant_like", {"X": x, "Y": y}, {"pad_value": pad_value}, name)


def scatter_nd_add(ref: Variable, index: Variable, updates: Variable, name: str | None = None) -> Variable:
    """A copy of `ref` with each update added at the coordinates along the last axis of `index`."""
    return apply("scatter_nd_add", {"X": ref, "Index": index, "Updates": updates}, name=name)


def scatter_nd(index: Variable, updates: Variable, shape: Any, name: str | None = None) -> Variable:
    """As `scatter_nd_add`, into zeros."""
    return scatter_nd_add(zeros(shape, updates.dtype), index, updates, name)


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
