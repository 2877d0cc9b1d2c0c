"""Layers that make, multiply or rearrange matrices."""

from collections.abc import Sequence

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend.layers import tensors
from oarlock.frontend.layers.common import apply, without_gradient
from oarlock.frontend.layers.shapes import expand, reshape
from oarlock.frontend.layers.tensors import assign, zeros
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir.aliases import DTypeLike, ShapeOrTensor
from oarlock.ir.types import as_dtype
from oarlock.ir.variable import Variable

__all__ = [
    "addmm", "bmm", "cross", "diag", "diag_embed", "dist", "dot", "eye", "flip", "kron", "pad_constant_like",
    "scatter_nd", "scatter_nd_add", "t", "trace", "tril", "triu",
]  # fmt: skip


def diag(diagonal: Variable | np.ndarray) -> Variable:
    """Returns the square matrix with this diagonal. It has no gradient."""
    return apply("diag", {"Diagonal": diagonal if isinstance(diagonal, Variable) else assign(diagonal)})


def eye(
    num_rows: int,
    num_columns: int | None = None,
    batch_shape: Sequence[int] | None = None,
    dtype: DTypeLike = "float32",
    name: str | None = None,
) -> Variable:
    """Creates an identity matrix, or a batch of them."""
    shape, batch = [num_rows, num_rows if num_columns is None else num_columns], list(batch_shape or ())
    if min(shape) < 0 or min(batch, default=1) < 1:
        raise ArgumentTypeError(f"eye cannot make the shape {[*batch, *shape]}")
    out = apply("eye", {}, {"num_rows": shape[0], "num_columns": shape[1], "dtype": as_dtype(dtype)}, name)
    return without_gradient(expand(reshape(out, [*[1] * len(batch), *shape]), [*batch, 1, 1])) if batch else out


def _apply_named(helper: LayerHelper, op_type: str, x: Variable, **attrs: object) -> Variable:
    """Applies an operator whose output has the layer's own name, with no suffix."""
    return helper.call(op_type, {"X": x}, attrs, Out=helper.create_variable(name=helper.name))


def tril(input: Variable, diagonal: int = 0, name: str | None = None) -> Variable:
    """Zeroes the elements above the given diagonal."""
    return _apply_named(LayerHelper("tril", name=name), "tril_triu", input, diagonal=diagonal, lower=True)


def triu(input: Variable, diagonal: int = 0, name: str | None = None) -> Variable:
    """Zeroes the elements below the given diagonal."""
    return _apply_named(LayerHelper("triu", name=name), "tril_triu", input, diagonal=diagonal, lower=False)


def t(input: Variable, name: str | None = None) -> Variable:
    """Transposes a matrix. A vector is returned unchanged."""
    if len(input.shape) > 2:
        raise ArgumentError(f"t takes at most 2 axes, but '{input.name}' is {input.spec}; use transpose")
    return apply("transpose2", {"X": input}, {"axis": [1, 0]}, name, layer="t") if len(input.shape) == 2 else input


def flip(input: Variable, dims: Sequence[int], name: str | None = None) -> Variable:
    if name is None:
        return apply("flip", {"X": input}, {"dims": dims})
    return _apply_named(LayerHelper("flip", name=name), "flip", input, dims=dims)


def bmm(x: Variable, y: Variable, name: str | None = None) -> Variable:
    """Multiplies two batches of matrices."""
    return apply("bmm", {"X": x, "Y": y}, name=name)


def addmm(
    input: Variable, x: Variable, y: Variable, alpha: float = 1.0, beta: float = 1.0, name: str | None = None
) -> Variable:
    """Returns alpha * x @ y + beta * input."""
    return apply("addmm", {"Input": input, "X": x, "Y": y}, {"Alpha": alpha, "Beta": beta}, name)


def pad_constant_like(x: Variable, y: Variable, pad_value: float = 0.0, name: str | None = None) -> Variable:
    """Pads the end of each axis of `y`, to the shape of `x`."""
    return apply("pad_constant_like", {"X": x, "Y": y}, {"pad_value": pad_value}, name)


def scatter_nd_add(ref: Variable, index: Variable, updates: Variable, name: str | None = None) -> Variable:
    """Returns a copy of `ref` with `updates` added. The last axis of `index` holds each update's coordinates."""
    return apply("scatter_nd_add", {"X": ref, "Index": index, "Updates": updates}, name=name)


def scatter_nd(index: Variable, updates: Variable, shape: ShapeOrTensor, name: str | None = None) -> Variable:
    """Adds `updates` into a tensor of zeros, as `scatter_nd_add` does."""
    return scatter_nd_add(zeros(shape, updates.dtype), index, updates, name)


def dot(x: Variable, y: Variable, name: str | None = None) -> Variable:
    """Returns the dot product of two vectors, or of each pair of rows."""
    return apply("dot", {"X": x, "Y": y}, name=name)


def cross(input: Variable, other: Variable, dim: int | None = None) -> Variable:
    """Returns the cross product along `dim`, by default the first axis of size 3."""
    return apply("cross", {"X": input, "Y": other}, {"dim": dim or None})


def dist(x: Variable, y: Variable, p: float = 2) -> Variable:
    """Returns the p-norm of x - y."""
    return apply("dist", {"X": x, "Y": y}, {"p": float(p)})


def kron(x: Variable, y: Variable, out: Variable | None = None, name: str | None = None) -> Variable:
    return apply("kron", {"X": x, "Y": y}, name=name, Out=out)


def diagonal_offset(x: Variable, offset: int, rows: int, columns: int) -> int:
    """Converts an offset for the operator `trace`, which always takes the earlier of its two axes as the rows."""
    rank = max(len(x.shape), 1)
    return offset if rows % rank < columns % rank else -offset


def trace(
    input: Variable, offset: int = 0, dim1: int = 0, dim2: int = 1, out: Variable | None = None, name: str | None = None
) -> Variable:
    """Sums a diagonal of the matrices that axes `dim1` and `dim2` form.

    Differs: `dim1` gives the rows even if it is the later axis, as in NumPy.
    """
    offset = diagonal_offset(input, offset, dim1, dim2)
    return apply("trace", {"Input": input}, {"offset": offset, "dim1": dim1, "dim2": dim2}, name, Out=out)


def diag_embed(input: Variable | np.ndarray, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Variable:
    """Creates matrices that have the input's last axis as a diagonal."""
    x = input if isinstance(input, Variable) else tensors.assign(input)
    return apply("diag_embed", {"Input": x}, {"offset": offset, "dim1": dim1, "dim2": dim2})
