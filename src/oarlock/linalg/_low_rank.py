"""Randomized singular value decompositions. Each has a seed of its own, so that results repeat."""

import numpy as np
import torch

from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError
from oarlock.ir.aliases import ArrayLike
from oarlock.kernels.tensors import borrow
from oarlock.linalg._arguments import Dense, MatrixLike, Sparse, as_matrices, checked_int, wrap_like

Factors = tuple[Dense, Dense, Dense]


def svd_lowrank(
    A: MatrixLike, q: int | None = 6, niter: int | None = 2, M: ArrayLike | VarBase | None = None
) -> Factors:
    """U, S and V of `q` columns, with `A - M` close to `U @ diag(S) @ V.T`. Each of `niter` passes refines them."""
    matrices = as_matrices("A", A)
    q = min(checked_int("q", 6 if q is None else q, 1), *matrices.shape[-2:])
    mean = None if M is None else np.asarray(as_matrices("M", np.atleast_2d(np.asarray(M))), matrices.dtype)
    if mean is not None and (
        mean.ndim > matrices.ndim
        or any(own not in (1, size) for own, size in zip(mean.shape[::-1], matrices.shape[::-1]))
    ):
        raise ArgumentError(f"M is {list(np.asarray(M).shape)}, which does not fit A's {list(matrices.shape)}")
    return _decompose(A, matrices, mean, q, 2 if niter is None else niter)


def pca_lowrank(A: MatrixLike, q: int | None = None, center: bool = True, niter: int = 2) -> Factors:
    """U, S and V for samples in rows: V's columns are the principal axes, with variances `S ** 2 / (rows - 1)`."""
    matrices = as_matrices("A", A)
    most = min(matrices.shape[-2:])
    q = checked_int("q", min(6, most) if q is None else q, 1, most)
    mean = np.asarray(matrices.mean(matrices.ndim - 2, "float64"), matrices.dtype) if center else None
    return _decompose(A, matrices, None if mean is None else mean.reshape(*matrices.shape[:-2], 1, -1), q, niter)


def _decompose(given: object, matrices: np.ndarray | Sparse, mean: np.ndarray | None, q: int, niter: int) -> Factors:
    niter = checked_int("niter", niter, 0)
    if not isinstance(matrices, np.ndarray):
        return _of_sparse(matrices, np.zeros((1, 1), matrices.dtype) if mean is None else mean, q, niter)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        results = torch.svd_lowrank(borrow(matrices if mean is None else matrices - mean), q, niter)
    u, s, v = (wrap_like(given, each.numpy()) for each in results)
    return u, s, v


def _of_sparse(matrix: Sparse, mean: np.ndarray, q: int, niter: int) -> Factors:
    """Subspace iteration. Torch's would need the mean at the matrix's full size."""
    block = np.random.default_rng(0).standard_normal((matrix.shape[1], q)).astype(matrix.dtype)
    for _ in range(niter + 1):
        basis = np.linalg.qr(_shifted_product(matrix, mean, block))[0]
        block, triangle = np.linalg.qr(_shifted_product(matrix.T, mean.T, basis))
    u, s, v = np.linalg.svd(triangle.T)
    return basis @ u, s, block @ v.T


def _shifted_product(matrix: Sparse, mean: np.ndarray, block: np.ndarray) -> np.ndarray:
    """(matrix - mean) @ block, where an axis of the mean may have size 1."""
    return matrix @ block - mean @ (block if mean.shape[1] > 1 else block.sum(0, keepdims=True))
