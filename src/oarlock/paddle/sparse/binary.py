"""Arithmetic and products."""

import math
import operator
from collections.abc import Callable

from oarlock.errors import ArgumentError
from oarlock.ir.types import INEXACT
from oarlock.ir.variable import Variable
from oarlock.paddle import linalg, tensor
from oarlock.paddle._arguments import Name, cast_if_needed, rank_of, size_along
from oarlock.paddle.sparse.unary import transpose
from oarlock.paddle.tensor.sparse import (
    COO,
    SparseTensor,
    added_up,
    as_sparse,
    at_places,
    axes_of,
    distinct,
    is_same_shape,
    raveled,
    selected,
    to_dense,
)

__all__ = [
    "add", "addmm", "divide", "is_same_shape", "masked_matmul", "matmul", "multiply", "mv", "pca_lowrank", "subtract",
]  # fmt: skip


def _combine(
    function: Callable[[Variable, Variable], Variable], x: SparseTensor, y: Variable, *, everywhere: bool = False
) -> SparseTensor:
    """Applies a function where either has an entry, or `everywhere`."""
    x, y = as_sparse(x), as_sparse(y)
    if not x.spec.admits(y.spec.shape) or x.sparse_rank != y.sparse_rank:
        raise ArgumentError(f"the shapes and the sparse axes must be the same, but got {x.spec} and {y.spec}")
    if everywhere:
        places = tensor.arange(math.prod(x.sizes[: x.sparse_rank]), dtype="int64")
    else:
        places = distinct(tensor.concat([x.flat_places(), y.flat_places()]))[0]
    left, right = (
        added_up(each.entries, tensor.searchsorted(places, each.flat_places()), size_along(places, 0))
        for each in (x, y)
    )
    return at_places(places, function(left, cast_if_needed(right, left.dtype)), x, x.layout)


def add(x: SparseTensor, y: Variable, name: Name = None) -> SparseTensor:
    """`y` is sparse too, or a bias with the shape of the dense axes, for each stored entry.

    Differs: in all sparse arithmetic a result of 0 stays stored, as in 2.6. 2.4 drops it, and its gradient.
    """
    if not isinstance(y, SparseTensor) and rank_of(y) == rank_of(as_sparse(x).entries) - 1:
        return x.holding(x.entries + y)
    return _combine(operator.add, x, y)


def subtract(x: SparseTensor, y: SparseTensor, name: Name = None) -> SparseTensor:
    return _combine(operator.sub, x, y)


def multiply(x: SparseTensor, y: SparseTensor | float, name: Name = None) -> SparseTensor:
    return _combine(operator.mul, x, y) if isinstance(y, Variable) else as_sparse(x).holding(x.entries * y)


def divide(x: SparseTensor, y: SparseTensor | float, name: Name = None) -> SparseTensor:
    """The quotient of two sparse tensors stores every element, since 0 / 0 is NaN."""
    if as_sparse(x).dtype not in INEXACT:
        x = x.holding(tensor.cast(x.entries, "float32"))
    return _combine(operator.truediv, x, y, everywhere=True) if isinstance(y, Variable) else x.holding(x.entries / y)


def _matrix_axes(matrix: SparseTensor, x: Variable, y: Variable) -> tuple[list[Variable], Variable, Variable]:
    """The batch, row and column of each entry, after checking that x and y can be multiplied."""
    inner = (*x.spec.shape[:-2], x.spec.shape[-1], -1)
    if not (as_sparse(matrix).sparse_rank == rank_of(x) >= 2 and y.spec.admits(inner)):
        raise ArgumentError(f"cannot multiply {x.spec} by {y.spec} as matrices whose axes are all sparse")
    *batch, rows, columns = axes_of(matrix.coordinates)
    return batch, rows, columns


def _rows_at(x: Variable, axes: list[Variable]) -> Variable:
    return tensor.gather_nd(x, tensor.stack(axes, 1))


def matmul(x: SparseTensor, y: Variable, name: Name = None) -> Variable:
    """The product is sparse if `y` is, and otherwise dense."""
    batch, rows, columns = _matrix_axes(x, x, y)
    if isinstance(y, SparseTensor):
        return _sparse_product(x, y.in_layout(COO))
    terms = tensor.unsqueeze(x.entries, 1) * _rows_at(y, [*batch, columns])
    totals = added_up(terms, raveled([*batch, rows], x.sizes[:-1]), math.prod(x.sizes[:-1]))
    return tensor.reshape(totals, [*x.sizes[:-1], size_along(y, -1)])


def _sparse_product(x: SparseTensor, y: SparseTensor) -> SparseTensor:
    """Pairs each entry of x with the run of y's sorted entries that makes up the row of its column."""
    *batch, rows, columns = axes_of(x.coordinates)
    *of_row, targets = axes_of(y.coordinates)
    runs, wanted = raveled(of_row, y.sizes[:-1]), raveled([*batch, columns], y.sizes[:-1])
    starts, ends = (tensor.searchsorted(runs, wanted, right=right) for right in (False, True))
    passed = tensor.cumsum(ends - starts)
    pairs = tensor.arange(tensor.sum(ends - starts), dtype="int64")
    left = tensor.searchsorted(passed, pairs, right=True)
    right = pairs + selected(ends - passed, left)
    coordinates = tensor.stack([*(selected(each, left) for each in (*batch, rows)), selected(targets, right)])
    terms = selected(x.entries, left) * selected(y.entries, right)
    return SparseTensor(coordinates, terms, [*x.sizes[:-1], y.sizes[-1]]).in_layout(x.layout)


def mv(x: SparseTensor, vec: Variable, name: Name = None) -> Variable:
    return tensor.squeeze(matmul(x, tensor.unsqueeze(vec, 1)), 1)


def masked_matmul(x: Variable, y: Variable, mask: SparseTensor, name: Name = None) -> SparseTensor:
    """The product of two dense matrices, computed only where `mask` has entries."""
    batch, rows, columns = _matrix_axes(mask, x, y)
    if not mask.spec.admits((*x.shape[:-1], y.shape[-1])):
        raise ArgumentError(f"the mask is {mask.spec}, which is not the shape of {x.spec} times {y.spec}")
    by_column = tensor.moveaxis(y, -1, -2)
    return mask.holding(tensor.sum(_rows_at(x, [*batch, rows]) * _rows_at(by_column, [*batch, columns]), -1))


def addmm(
    input: Variable, x: SparseTensor, y: Variable, beta: float = 1.0, alpha: float = 1.0, name: Name = None
) -> Variable:
    """`beta * input + alpha * x @ y`, which is sparse if all three are."""
    product = matmul(x, y)
    if isinstance(input, SparseTensor) and isinstance(product, SparseTensor):
        return add(multiply(input, beta), multiply(product, alpha))
    return beta * to_dense(input) + alpha * to_dense(product)


def pca_lowrank(
    x: SparseTensor, q: int | None = None, center: bool = True, niter: int = 2, name: Name = None
) -> tuple[Variable, Variable, Variable]:
    """Estimates U, S and V for the first `q` components of a matrix, by `niter` rounds of subspace iteration."""
    q = min(6, *as_sparse(x).shape) if q is None else q
    if rank_of(as_sparse(x)) != 2 or not 0 <= q <= min(x.shape) or niter < 0:
        raise ArgumentError(f"expected a matrix, a q within its sizes and niter >= 0, but got {x.spec}, {q}, {niter}")
    transposed = transpose(x, [1, 0])

    def centered(columns: Variable) -> Variable:
        return columns - tensor.mean(columns, 0) if center else columns

    projected = tensor.randn([x.shape[1], q], x.dtype)
    for _ in range(niter + 1):
        basis = linalg.qr(centered(matmul(x, linalg.qr(projected)[0])))[0]
        projected = matmul(transposed, centered(basis))
    v, singular_values, rotation = linalg.svd(projected)
    return tensor.matmul(basis, rotation, transpose_y=True), singular_values, v
