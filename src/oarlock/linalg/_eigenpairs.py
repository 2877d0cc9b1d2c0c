"""`lobpcg`: checks its arguments, and solves each problem of a batch."""

import numbers
from collections.abc import Callable

import numpy as np

from oarlock.errors import ArgumentError, RunError, warn
from oarlock.linalg._arguments import Dense, MatrixLike, Sparse, as_matrices, checked_int, wrap_like
from oarlock.linalg._lobpcg import Pencil, Product, solve

LinearMap = MatrixLike | Callable[..., Dense]  # a function gets a block of columns, as an array or a tensor

_SPARE_VECTORS = 2  # they keep the last wanted pair from stalling beside a close neighbour


def lobpcg(
    A: LinearMap,
    k: int | None = None,
    B: LinearMap | None = None,
    X: MatrixLike | None = None,
    n: int | None = None,
    iK: LinearMap | None = None,
    niter: int | None = None,
    tol: float | None = None,
    largest: bool | None = None,
) -> tuple[Dense, Dense]:
    """The `k` largest or smallest eigenvalues of `A v = e B v`, the most extreme first, and their vectors as columns.

    A is symmetric, and B positive definite too. Each of them, and the preconditioner `iK`, may be a matrix, a batch, a
    sparse matrix, or a function that multiplies a block of columns. `X` holds first guesses, and `n` vectors are
    iterated. It raises if a residual stays over `tol * |v| * (|A| + |e| * |B|)`; with a given `niter` it only warns.
    """
    given = {name: each for name, each in {"A": A, "B": B, "iK": iK, "X": X}.items() if each is not None or name == "A"}
    matrices = {name: as_matrices(name, each) for name, each in given.items() if name == "X" or not callable(each)}
    shapes = {name: getattr(each, "shape", None) for name, each in (given | matrices).items()}  # operators have one too
    size, batch = _extent({name: shape for name, shape in shapes.items() if shape is not None})
    guesses = matrices["X"].shape[-1] if X is not None else 0
    k = checked_int("k", (guesses or 1) if k is None else k, 1, size)
    n = checked_int("n", min(max(guesses, k + _SPARE_VECTORS), size) if n is None else n, k, size)
    steps = checked_int("niter", 1000 if niter is None else niter, 1)
    leader = "X" if callable(A) else "A"  # the results take its class and dtype
    like, dtype = given.get(leader), matrices[leader].dtype if leader in matrices else np.dtype("float64")
    if tol is None:
        # Only a function computes in float32.
        tol = float(np.finfo(dtype if callable(A) or callable(B) else "float64").eps) ** 0.5
    elif not (isinstance(tol, numbers.Real) and tol > 0):
        raise ArgumentError(f"tol must be a positive number, but got {tol!r}")

    def member(name: str, index: tuple[int, ...]) -> np.ndarray | Sparse:
        each = matrices[name]
        is_batch = isinstance(each, np.ndarray) and each.ndim > 2
        return np.broadcast_to(np.asarray(each), batch + each.shape[-2:])[index] if is_batch else each

    def product(name: str, index: tuple[int, ...]) -> Product:
        if name in matrices:
            return member(name, index).astype("float64", copy=False).__matmul__
        return _calling(name, function, like, dtype) if callable(function := given.get(name)) else np.copy

    values, vectors, errors = np.empty((*batch, k), dtype), np.empty((*batch, size, k), dtype), np.empty((*batch, k))
    for index in np.ndindex(batch):
        start = np.random.default_rng(0).standard_normal((size, n))
        if X is not None:
            guess = member("X", index)
            start[:, :guesses] = (guess if isinstance(guess, np.ndarray) else guess.toarray())[:, :n]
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
    return wrap_like(like, values), wrap_like(like, vectors)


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


def _calling(name: str, function: Callable[..., object], like: object, dtype: np.dtype) -> Product:
    def product(block: np.ndarray) -> np.ndarray:
        result = np.array(function(wrap_like(like, block.astype(dtype))), "float64")
        if result.shape != block.shape:
            raise ArgumentError(f"{name} must keep the shape {list(block.shape)}, but gave {list(result.shape)}")
        as_matrices(f"the result of {name}", result)  # raises for NaN and infinity
        return result

    return product
