"""Inverses, factors and powers of square matrices, and products by formula."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oarlock.ir.types import Spec
from oarlock.ops.broadcast import broadcast
from oarlock.ops.define import op
from oarlock.ops.shapes import agree, require


def _square(x: Spec, **_: Any) -> Spec:
    require(x.rank >= 2 and agree(*x.shape[-2:]), f"expected square matrices, but got shape {list(x.shape)}")
    return x.reshaped(*x.shape)


@op("inverse: Input -> Output", _square)
def inverse(x: Tensor) -> Tensor:
    return torch.linalg.inv(x).contiguous()


@op("cholesky: X -> Out", _square)
def cholesky(x: Tensor, *, upper: bool = False) -> Tensor:
    return torch.linalg.cholesky(x, upper=upper).contiguous()


@op("determinant: Input -> Out", lambda x: x.reshaped(*_square(x).shape[:-2] or (1,)))
def determinant(x: Tensor) -> Tensor:
    return torch.atleast_1d(torch.linalg.det(x))


@op("matrix_power: X -> Out", _square)
def matrix_power(x: Tensor, *, n: int = 1) -> Tensor:
    return torch.linalg.matrix_power(x, n).contiguous()


def _solution_shape(x: Spec, y: Spec) -> Spec:
    own = y.shape[-2:]
    require(agree(_square(x).shape[-1], own[0]), "Y must have a row for each of X's")
    return x.reshaped(*broadcast(x.reshaped(*x.shape[:-2]), y.reshaped(*y.shape[:-2])).shape, *own)


@op("solve: X Y -> Out", _solution_shape)
def solve(x: Tensor, y: Tensor) -> Tensor:
    if y.dim() == 1:
        return solve(x, y[:, None])[..., 0]
    # Equal ranks keep torch from reading Y as a batch of vectors.
    return torch.linalg.solve(x, y[(None,) * (x.dim() - y.dim())]).contiguous()


def _applied_shape(x: Spec, vector: Spec) -> Spec:
    fits = (x.rank, vector.rank) == (2, 1) and agree(x.shape[1], vector.shape[0])
    require(fits, "expected a matrix, and a vector with an element for each of its columns")
    return x.reshaped(x.shape[0])


@op("mv: X Vec -> Out", _applied_shape)
def mv(x: Tensor, vector: Tensor) -> Tensor:
    return torch.mv(x, vector)


def _einsum_shape(operands: Sequence[Spec], *, equation: str) -> Spec:
    """NumPy checks the formula, on arrays that hold nothing. Each label's size is then read off the operands."""
    np.einsum(equation, *(np.ones([1] * each.rank) for each in operands))
    terms, arrow, result = equation.replace(" ", "").replace("...", ".").partition("->")
    sizes: dict[str, Spec] = {}
    for term, operand in zip(terms.split(","), operands):
        shape = list(operand.shape)
        for label in term:
            count = operand.rank - len(term) + 1 if label == "." else 1
            own, shape = operand.reshaped(*shape[:count]), shape[count:]
            sizes[label] = broadcast(sizes.get(label, own), own)
    labels = result if arrow else sorted(label for label in sizes if label == "." or terms.count(label) == 1)
    return operands[0].reshaped(*[size for label in labels if label in sizes for size in sizes[label].shape] or [1])


@op("einsum: Operands* -> Out", _einsum_shape, view=True)
def einsum(operands: Sequence[Tensor], *, equation: str = "") -> Tensor:
    return torch.atleast_1d(torch.einsum(equation, *operands))
