"""Solves one eigenproblem in float64 with SciPy, adding checks of the matrices and a relative tolerance."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.linalg import norm

from oarlock.errors import ArgumentError

Product = Callable[[np.ndarray], np.ndarray]

_MOST_ASYMMETRY = 1e-4  # leaves room for matrices that were computed in float32
_ROWS_PER_VECTOR = 5  # SciPy iterates only on a matrix with so many


class Pencil(NamedTuple):
    """The problem `A v = e B v`, with each matrix as a function that multiplies a block of columns."""

    a: Product
    b: Product
    precondition: Product
    largest: bool


def solve(pencil: Pencil, start: np.ndarray, k: int, steps: int, tolerance: float) -> tuple[np.ndarray, ...]:
    """`k` values, their vectors, and their relative residuals."""
    from scipy import linalg
    from scipy.sparse.linalg import lobpcg

    size, n = start.shape
    probe = np.random.default_rng(1).standard_normal((size, 4))
    a_norm, b_norm = _symmetric_norm("A", pencil.a, probe), _symmetric_norm("B", pencil.b, probe)
    is_small = size < _ROWS_PER_VECTOR * n
    basis = np.eye(size) if is_small else np.linalg.qr(start)[0]  # SciPy refuses guesses that repeat
    if np.linalg.eigvalsh(gram := basis.T @ pencil.b(basis))[0] <= 0:
        raise ArgumentError("B must be positive definite, and this one is not")

    if is_small:
        values, vectors = linalg.eigh(pencil.a(basis), gram)
    else:
        absolute = max(tolerance * a_norm / np.sqrt(b_norm) / 2, np.finfo(float).tiny)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of the spare vectors too; the caller warns of the wanted ones
            values, vectors = lobpcg(
                pencil.a, basis, pencil.b, pencil.precondition, tol=absolute, maxiter=steps, largest=pencil.largest
            )
    order = np.argsort(-values if pencil.largest else values)[:k]
    values, vectors = values[order], vectors[:, order]
    scale = norm(vectors, axis=0) * (a_norm + abs(values) * b_norm)
    residuals = norm(pencil.a(vectors) - pencil.b(vectors) * values, axis=0)
    return values, vectors, residuals / np.maximum(scale, np.finfo(float).tiny)


def _symmetric_norm(name: str, product: Product, probe: np.ndarray) -> float:
    """Estimates the norm from below, by random probe vectors. Raises if they show that it is not symmetric."""
    image = product(probe)
    small = probe.T @ image
    if norm(small - small.T) > _MOST_ASYMMETRY * norm(image):
        raise ArgumentError(f"lobpcg needs a symmetric {name}, and this one is not")
    return float(norm(image) / norm(probe))
