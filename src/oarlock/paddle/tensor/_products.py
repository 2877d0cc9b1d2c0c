"""Products, norms, distances and histograms."""

import string
from collections.abc import Sequence
from typing import Any

from oarlock.errors import ArgumentError
from oarlock.frontend import layers
from oarlock.frontend.layers.common import apply, choice
from oarlock.frontend.layers.matrices import diagonal_offset
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import Axes, Name, as_list, axis_of, binary, in_place, overwrite, rank_of, size_along
from oarlock.paddle._windows import unlink, windowed
from oarlock.paddle.tensor import _reductions, _table
from oarlock.paddle.tensor.creation import arange
from oarlock.paddle.tensor.search import where

__all__ = [
    "bincount", "bmm", "cdist", "cholesky", "cross", "dist", "dot", "einsum", "histogram", "matmul", "mv", "norm", "t",
    "t_", "tensordot", "transpose", "transpose_",
]  # fmt: skip

_FEW_ROWS = 25

dot, kron = binary("dot"), binary("kron")


def matmul(
    x: Variable, y: Variable, transpose_x: bool = False, transpose_y: bool = False, name: Name = None
) -> Variable:
    return apply("matmul_v2", {"X": x, "Y": y}, {"trans_x": transpose_x, "trans_y": transpose_y}, name)


def mm(input: Variable, mat2: Variable, name: Name = None) -> Variable:
    return matmul(input, mat2, name=name)


def _require_ranks(function: str, x: Variable, y: Variable, *ranks: int) -> None:
    if (rank_of(x), rank_of(y)) != ranks:
        raise ArgumentError(f"{function} takes {ranks[0]} and {ranks[1]} axes, but got {x.spec} and {y.spec}")


def bmm(x: Variable, y: Variable, name: Name = None) -> Variable:
    _require_ranks("bmm", x, y, 3, 3)
    return matmul(x, y, name=name)


def mv(x: Variable, vec: Variable, name: Name = None) -> Variable:
    return apply("mv", {"X": x, "Vec": vec}, name=name)


def addmm(
    input: Variable, x: Variable, y: Variable, beta: float = 1.0, alpha: float = 1.0, name: Name = None
) -> Variable:
    _require_ranks("addmm", x, y, 2, 2)
    return layers.elementwise_add(matmul(x, y) * alpha, input * beta, name=name)


def inner(x: Variable, y: Variable, name: Name = None) -> Variable:
    return x * y if {(), (1,)} & {x.spec.shape, y.spec.shape} else tensordot(x, y, [[-1], [-1]])


def outer(x: Variable, y: Variable, name: Name = None) -> Variable:
    return matmul(layers.reshape(x, [-1, 1]), layers.reshape(y, [1, -1]), name=name)


def einsum(equation: str, *operands: Variable) -> Variable:
    """Computes an Einstein summation.

    Differs: a saved program that holds it lacks two outputs that Paddle needs in order to run it.
    """
    return apply("einsum", {"Operands": list(operands)}, {"equation": equation})


def tensordot(x: Variable, y: Variable, axes: Any = 2, name: Name = None) -> Variable:
    """Contracts two tensors.

    `axes` is a number n, for the last n axes of x and the first n of y; or one list of axes for both; or a list for
    each.
    """
    axes = axes.numpy().tolist() if isinstance(axes, Variable) else axes
    if isinstance(axes, int):
        of_x, of_y = list(range(-axes, 0)), list(range(axes))
    elif axes and not isinstance(axes[0], int):
        of_x, of_y = as_list(axes[0]), as_list(axes[:2][-1])
        of_x, of_y = of_x + of_y[len(of_x) :], of_y + of_x[len(of_y) :]
    else:
        of_x = of_y = list(axes)
    left, right = string.ascii_lowercase[: rank_of(x)], list(string.ascii_uppercase[: rank_of(y)])
    for own, other in zip(of_x, of_y):
        right[axis_of(y, other)] = left[axis_of(x, own)]
    kept = [label for label in [*left, *right] if (label in left) != (label in right)]
    return einsum(f"{left},{''.join(right)}->{''.join(kept)}", x, y)


def transpose(x: Variable, perm: Sequence[int], name: Name = None) -> Variable:
    order = [axis_of(x, axis) for axis in perm]
    return windowed(x, lambda base: layers.transpose(base, order, name))


def t(input: Variable, name: Name = None) -> Variable:
    if rank_of(input) > 2:
        raise ArgumentError(f"t takes one or two axes, but '{input.name}' is {input.spec}", "Use paddle.transpose.")
    return input if rank_of(input) < 2 else transpose(input, [1, 0], name)


def diagonal(x: Variable, offset: int = 0, axis1: int = 0, axis2: int = 1, name: Name = None) -> Variable:
    attrs = {"offset": offset, "axis1": axis1, "axis2": axis2}
    return windowed(x, lambda base: apply("diagonal", {"Input": base}, attrs, name))


def trace(x: Variable, offset: int = 0, axis1: int = 0, axis2: int = 1, name: Name = None) -> Variable:
    if axis_of(x, axis1) == axis_of(x, axis2):
        raise ArgumentError("trace needs two different axes")
    offset = diagonal_offset(x, offset, axis1, axis2)
    return apply("trace", {"Input": x}, {"offset": offset, "axis1": axis1, "axis2": axis2}, name)


def cross(x: Variable, y: Variable, axis: int | None = 9, name: Name = None) -> Variable:
    return apply("cross", {"X": x, "Y": y}, {"dim": axis}, name)


def dist(x: Variable, y: Variable, p: float = 2, name: Name = None) -> Variable:
    return apply("dist", {"X": x, "Y": y}, {"p": p}, name)


def norm(x: Variable, p: float | str = "fro", axis: Axes = None, keepdim: bool = False, name: Name = None) -> Variable:
    """Computes a p-norm. Over two axes it treats the elements as one vector, and is not the induced matrix norm."""
    axes = as_list(axis)
    if isinstance(p, str) and p != "fro":
        raise ArgumentError(f"p must be a number or 'fro', but got {p!r}")
    if p == "fro" and len(axes) != 1:
        attrs = {"dim": axes or [0], "keep_dim": keepdim, "reduce_all": not axes}
        return apply("frobenius_norm", {"X": x}, attrs, name)
    if len(axes) < 2:
        attrs = {"porder": 2 if p == "fro" else p, "axis": (axes or [-1])[0], "keepdim": keepdim, "asvector": not axes}
        return apply("p_norm", {"X": x}, attrs, name)
    p = float(p)
    if p == 0:
        raise ArgumentError("the norm of order 0 takes one axis")
    if abs(p) == float("inf"):
        return (_table.max if p > 0 else _table.min)(layers.abs(x), axes, keepdim)
    return layers.pow(_reductions.sum(layers.pow(layers.abs(x), p), axes, keepdim=keepdim), 1 / p)


def inverse(x: Variable, name: Name = None) -> Variable:
    return apply("inverse", {"Input": x}, name=name)


def cholesky(x: Variable, upper: bool = False, name: Name = None) -> Variable:
    return apply("cholesky", {"X": x}, {"upper": upper}, name)


def cdist(
    x: Variable,
    y: Variable,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
    name: Name = None,
) -> Variable:
    """The distance between each row of x and each row of y. For many rows, p=2 takes a quicker, rounder product."""
    choice(
        "compute_mode",
        compute_mode,
        *(f"{each}_for_euclid_dist" for each in ("use_mm", "donot_use_mm")),
        "use_mm_for_euclid_dist_if_necessary",
    )
    if min(rank_of(x), rank_of(y)) < 2 or p < 0:
        raise ArgumentError(f"cdist takes matrices and p of at least 0, but got {x.spec}, {y.spec} and {p}")
    has_many_rows = max(x.spec.shape[-2], y.spec.shape[-2]) > _FEW_ROWS
    if p == 2 and compute_mode.startswith("use_mm") and (has_many_rows or compute_mode.endswith("dist")):
        of_x, of_y = (_reductions.sum(layers.square(each), -1) for each in (x, y))
        squares = layers.unsqueeze(of_x, [-1]) + layers.unsqueeze(of_y, [-2]) - 2 * matmul(x, y, transpose_y=True)
        return where(squares <= 0, 0.0, layers.sqrt(where(squares <= 0, 1.0, squares)))
    return norm(layers.unsqueeze(x, [-2]) - layers.unsqueeze(y, [-3]), p, -1, name=name)


def bincount(x: Variable, weights: Variable | None = None, minlength: int = 0, name: Name = None) -> Variable:
    return apply("bincount", {"X": x, "Weights": weights}, {"minlength": minlength}, name)


def histogram(input: Variable, bins: int = 100, min: int = 0, max: int = 0, name: Name = None) -> Variable:
    """Counts the values in equal bins from `min` to `max`, or if those are equal, between the extremes."""
    return apply("histogram", {"X": input}, {"bins": bins, "min": min, "max": max}, name)


def vander(x: Variable, n: int | None = None, increasing: bool = False, name: Name = None) -> Variable:
    """The matrix whose columns are `n` powers of a vector."""
    if rank_of(x) != 1 or (n is not None and n < 0):
        raise ArgumentError(f"vander takes a vector and n of at least 0, but got {x.spec} and {n}")
    is_power = arange(size_along(x, 0) if n is None else n) > 0
    powers = _reductions.cumprod(where(is_power, layers.unsqueeze(x, [1]), 1), 1)
    return powers if increasing else layers.reverse(powers, [1])


def transpose_(x: Variable, perm: Sequence[int], name: Name = None) -> Variable:
    return _reordered(x, transpose(x, perm, name))


def t_(input: Variable, name: Name = None) -> Variable:
    return _reordered(input, t(input, name))


def _reordered(x: Variable, result: Variable) -> Variable:
    """Reordering the axes writes no values, so it must not reach the tensor that x is a slice of."""
    unlink(x)
    return overwrite(x, result)


addmm_ = in_place(addmm)
