"""`lobpcg`'s arguments and batches."""

import numbers
from typing import Any

import numpy as np

from oarlock.errors import ArgumentError, RunError, warn
from oarlock.linalg._arguments import as_matrices, count, in_kind_of, is_sparse
from oarlock.linalg._lobpcg import Pencil, Product, solve

_SPARE_VECTORS = 2  # they keep the last wanted pair from stalling beside a close neighbour


def lobpcg(
    A: Any,
    k: int | None = None,
    B: Any = None,
    X: Any = None,
    n: int | None = None,
    iK: Any = None,
    niter: int | None = None,
    tol: float | None = None,
    largest: bool | None = None,
) -> tuple[Any, Any]:
    """The `k` largest or smallest eigenvalues of `A v = e B v`, the most extreme first, and their vectors as columns.

    A is symmetric, and B positive definite too. Each of them, and the preconditioner `iK`, may be a matrix, a batch, a
    sparse matrix, or a function that multiplies a block of columns. `X` holds first guesses, and `n` vectors are
    iterated. It raises if a residual stays over `tol * |v| * (|A| + |e| * |B|)`; with a given `niter` it only warns.
    """
    given = {name: each for name, each in {"A": A, "B": B, "iK": iK, "X": X}.items() if each is not None or name == "A"}
    matrices = {name: as_matrices(name, each) for name, each in given.items() if name == "X" or not callable(each)}
    size, batch = _extent({name: each.shape for name, each in (given | matrices).items() if hasattr(each, "shape")})
    guesses = matrices["X"].shape[-1] if X is not None else 0
    k = count("k", (guesses or 1) if k is None else k, 1, size)
    n = count("n", min(max(guesses, k + _SPARE_VECTORS), size) if n is None else n, k, size)
    steps = count("niter", 1000 if niter is None else niter, 1)
    leader = "X" if callable(A) else "A"  # whose kind and dtype the results have
    like, dtype = given.get(leader), matrices[leader].dtype if leader in matrices else np.dtype("float64")
    if tol is None:
        # Only a function computes in float32.
        tol = float(np.finfo(dtype if callable(A) or callable(B) else "float64").eps) ** 0.5
    elif not (isinstance(tol, numbers.Real) and tol > 0):
        raise ArgumentError(f"tol must be a positive number, but got {tol!r}")

    def member(name: str, index: tuple[int, ...]) -> Any:
        each = matrices[name]
        return each if each.ndim == 2 else np.broadcast_to(each, batch + each.shape[-2:])[index]

    def product(name: str, index: tuple[int, ...]) -> Product:
        if name in matrices:
            return member(name, index).astype("float64", copy=False).__matmul__
        return _calling(name, given[name], like, dtype) if name in given else np.copy

    values, vectors, errors = np.empty((*batch, k), dtype), np.empty((*batch, size, k), dtype), np.empty((*batch, k))
    for index in np.ndindex(batch):
        start = np.random.default_rng(0).standard_normal((size, n))
        if X is not None:
            guess = member("X", index)[:, :n]
            start[:, :guesses] = guess.toarray() if is_sparse(guess) else guess
        pencil = Pencil(
            product("A", index), product("B", index), product("iK", index), largest is None or bool(largest)
        )
        values[index], vectors[index], errors[index] = solve(pencil, start, k, steps, tol)
    if missed := np.count_nonzero(errors > tol):
        problem = (
            f"lobpcg has not converged for {missed} of {errors.size} eigenpairs within {steps} steps: the worst "
            f"residual is {errors.max():.1e}, and tol is {tol:.1e}. Raise niter or n, or give a preconditioner as iK"
        )
        if niter is None:
            raise RunError(problem)
        warn(problem)
    return in_kind_of(like, values), in_kind_of(like, vectors)


def _extent(shapes: dict[str, tuple[int, ...]]) -> tuple[int, tuple[int, ...]]:
    """The number of rows, and the shape of the batch."""
    if not shapes:
        raise ArgumentError("a function does not tell its size, so pass first guesses as X, such as random columns")
    size = next(iter(shapes.values()))[-2]
    listed = ", ".join(f"{name} is {list(shape)}" for name, shape in shapes.items())
    if any(shape[-2] != size or (name != "X" and shape[-1] != size) for name, shape in shapes.items()):
        raise ArgumentError(f"lobpcg needs square matrices of one size, and X with as many rows, but {listed}")
    try:
        return size, np.broadcast_shapes(*(shape[:-2] for shape in shapes.values()))
    except ValueError:
        raise ArgumentError(f"the batches do not match: {listed}") from None


def _calling(name: str, function: Any, like: Any, dtype: np.dtype) -> Product:
    def product(block: np.ndarray) -> np.ndarray:
        result = np.array(function(in_kind_of(like, block.astype(dtype))), "float64")
        if result.shape != block.shape:
            raise ArgumentError(f"{name} must keep the shape {list(block.shape)}, but gave {list(result.shape)}")
        return as_matrices(f"the result of {name}", result)

    return product
