"""The locally optimal block preconditioned conjugate gradient method, for one problem, in float64.

Each step takes the best vectors in the span of the current ones, their last moves and their preconditioned residuals.
That basis is kept orthonormal under B, so the small problem stays well conditioned as the residuals vanish.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.linalg import norm

from oarlock.errors import ArgumentError

Product = Callable[[np.ndarray], np.ndarray]

_MOST_ASYMMETRY = 1e-4  # leaves room for matrices that were computed in float32
_DEPENDENT = 1e-13  # a squared length, relative to the greatest, that is only rounding


class Pencil(NamedTuple):
    a: Product
    b: Product
    precondition: Product
    largest: bool


def solve(pencil: Pencil, start: np.ndarray, k: int, steps: int, tolerance: float) -> tuple[np.ndarray, ...]:
    """`k` values, their vectors, and their relative residuals."""
    size, n = start.shape
    random = np.random.default_rng(1)
    probe = random.standard_normal((size, 4))
    a_norm, b_norm = _symmetric_norm("A", pencil.a, probe), _symmetric_norm("B", pencil.b, probe)

    def residuals(values: np.ndarray, x: np.ndarray, ax: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        left = ax - pencil.b(x) * values
        scale = _lengths(x) * (a_norm + abs(values) * b_norm)
        return left, _lengths(left) / np.maximum(scale, np.finfo(float).tiny)

    # A small matrix has no room for three blocks, and one step in the whole space solves it.
    basis = _orthonormal(pencil.b, np.eye(size) if size < 4 * n else start, start[:, :0])
    if basis.shape[1] < n:
        basis = np.hstack([basis, _orthonormal(pencil.b, random.standard_normal((size, n - basis.shape[1])), basis)])
    if basis.shape[1] < (size if size < 4 * n else n):
        raise ArgumentError("B must be positive definite, but it is singular")
    image, active = pencil.a(basis), np.ones(n, bool)

    for step in range(steps + 1):
        values, turn = np.linalg.eigh(basis.T @ image)
        values, turn = (values[::-1], turn[:, ::-1]) if pencil.largest else (values, turn)
        best, rest, values = turn[:, :n], turn[:, n:], values[:n]
        moves = rest @ np.linalg.qr(rest[n:].T @ best[n:, active])[0] if step else rest[:, :0]
        kept = np.hstack([best, moves])
        basis, image = basis @ kept, image @ kept
        left, errors = residuals(values, basis[:, :n], image[:, :n])
        active = errors > tolerance
        if not active[:k].any() or step == steps:
            break
        fresh = _orthonormal(pencil.b, pencil.precondition(left[:, active]), basis)
        if not fresh.shape[1]:
            break
        basis, image = np.hstack([basis, fresh]), np.hstack([image, pencil.a(fresh)])
    return values[:k], basis[:, :k], errors[:k]


def _lengths(block: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->j", block, block))


def _symmetric_norm(name: str, product: Product, probe: np.ndarray) -> float:
    """An estimate from below. Raises if the probes show that the matrix is not symmetric."""
    image = product(probe)
    small = probe.T @ image
    if norm(small - small.T) > _MOST_ASYMMETRY * norm(image):
        raise ArgumentError(f"lobpcg needs a symmetric {name}, and this one is not")
    return float(norm(image) / norm(probe))


def _orthonormal(b: Product, block: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """What the block adds to an orthonormal basis. The second round removes what rounding left in the first."""
    lengths = _lengths(block)
    block = block[:, lengths > 0] / lengths[lengths > 0]
    for is_second in (False, True):
        if not block.shape[1]:
            break
        if basis.shape[1]:
            block = block - basis @ (basis.T @ b(block))
        squares, turn = np.linalg.eigh(block.T @ b(block))
        if squares[0] < -1e-6 * abs(squares[-1]):
            raise ArgumentError("B must be positive definite, and this one is not")
        kept = squares > (1e-4 if is_second else _DEPENDENT * squares[-1])
        block = block @ (turn[:, kept] / np.sqrt(squares[kept]))
    return block
