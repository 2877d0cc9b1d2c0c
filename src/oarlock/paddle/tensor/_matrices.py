"""What `paddle.linalg` has beyond norms and inverses: factorizations, solvers, rank and covariance."""

from collections.abc import Sequence

from oarlock.errors import ArgumentError
from oarlock.frontend import layers
from oarlock.frontend.layers.common import apply, choice
from oarlock.frontend.places import get_device
from oarlock.ir.aliases import NumberOrTensor
from oarlock.ir.dispatch import current_builder
from oarlock.ir.types import COMPLEX, REAL_PART, VarType
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import Name, cast_if_needed, rank_of, size_along
from oarlock.paddle.tensor import _table as ops
from oarlock.paddle.tensor._elementwise import clip
from oarlock.paddle.tensor._products import diagonal, inverse, matmul, norm, transpose
from oarlock.paddle.tensor._reductions import sum
from oarlock.paddle.tensor.creation import complex, eye, ones, tril, zeros
from oarlock.paddle.tensor.random import randn
from oarlock.paddle.tensor.search import where
from oarlock.paddle.tensor.stat import mean

__all__ = [
    "cholesky_solve", "cond", "corrcoef", "cov", "det", "eig", "eigh", "eigvals", "eigvalsh", "householder_product",
    "lstsq", "lu", "lu_unpack", "matrix_power", "matrix_rank", "multi_dot", "pca_lowrank", "pinv", "qr", "slogdet",
    "solve", "svd", "triangular_solve",
]  # fmt: skip

Tensors = tuple[Variable, ...]


def svd(x: Variable, full_matrices: bool = False, name: Name = None) -> Tensors:
    """Returns U, the singular values, and the conjugate transpose of V.

    Differs: a pair of singular vectors may have the opposite signs.
    """
    return apply("svd", {"X": x}, {"full_matrices": full_matrices}, name)


def qr(x: Variable, mode: str = "reduced", name: Name = None) -> Variable | Tensors:
    """Returns Q and R, or for the mode "r" only R."""
    q, r = apply("qr", {"X": x}, {"mode": choice("mode", mode, "reduced", "complete", "r")}, name)
    return r if mode == "r" else (q, r)


def eig(x: Variable, name: Name = None) -> Tensors:
    return apply("eig", {"X": x}, name=name)


def eigvals(x: Variable, name: Name = None) -> Variable:
    return apply("eigvals", {"X": x}, name=name)


def eigh(x: Variable, UPLO: str = "L", name: Name = None) -> Tensors:
    return apply("eigh", {"X": x}, {"UPLO": choice("UPLO", UPLO, "L", "U")}, name)


def eigvalsh(x: Variable, UPLO: str = "L", name: Name = None) -> Variable:
    return apply("eigvalsh", {"X": x}, {"UPLO": choice("UPLO", UPLO, "L", "U")}, name)[0]


def lu(x: Variable, pivot: bool = True, get_infos: bool = False, name: Name = None) -> Tensors:
    """Returns L and U packed into one matrix, and the row swaps, counted from 1."""
    return apply("lu", {"X": x}, {"pivots": pivot}, name)[: 2 + get_infos]


def lu_unpack(
    x: Variable, y: Variable, unpack_ludata: bool = True, unpack_pivots: bool = True, name: Name = None
) -> Tensors:
    """Returns P, L and U.

    Differs: all three have values, also those that the flags say are not needed.
    """
    attrs = {"unpack_ludata": unpack_ludata, "unpack_pivots": unpack_pivots}
    return apply("lu_unpack", {"X": x, "Pivots": y}, attrs, name)


def det(x: Variable, name: Name = None) -> Variable:
    return apply("determinant", {"Input": x}, name=name)


def slogdet(x: Variable, name: Name = None) -> Variable:
    """Returns the determinants' signs stacked on the logarithms of their magnitudes."""
    return apply("slogdeterminant", {"Input": x}, name=name)


def matrix_power(x: Variable, n: int, name: Name = None) -> Variable:
    return apply("matrix_power", {"X": x}, {"n": n}, name)


def multi_dot(x: Sequence[Variable], name: Name = None) -> Variable:
    return apply("multi_dot", {"X": list(x)}, name=name)


def solve(x: Variable, y: Variable, name: Name = None) -> Variable:
    return apply("solve", {"X": x, "Y": y}, name=name)


def cholesky_solve(x: Variable, y: Variable, upper: bool = False, name: Name = None) -> Variable:
    """Solves A @ out = x, where y is the Cholesky factor of A."""
    return apply("cholesky_solve", {"X": x, "Y": y}, {"upper": upper}, name)


def triangular_solve(
    x: Variable,
    y: Variable,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
    name: Name = None,
) -> Variable:
    attrs = {"upper": upper, "transpose": transpose, "unitriangular": unitriangular}
    return apply("triangular_solve", {"X": x, "Y": y}, attrs, name)


def lstsq(
    x: Variable, y: Variable, rcond: float | None = None, driver: str | None = None, name: Name = None
) -> Tensors:
    """Returns the least-squares solution, residuals, rank and singular values. What a driver lacks is empty."""
    if driver is None:
        driver = "gelsy" if get_device() == "cpu" else "gels"
    if rcond is None:
        rcond = (1e-15 if x.dtype == VarType.FP64 else 1e-7) * max(1, *x.spec.shape[-2:])
    attrs = {"rcond": rcond, "driver": choice("driver", driver, "gels", "gelsd", "gelss", "gelsy")}
    return apply("lstsq", {"X": x, "Y": y}, attrs, name)


def matrix_rank(x: Variable, tol: NumberOrTensor | None = None, hermitian: bool = False, name: Name = None) -> Variable:
    attrs = {"hermitian": hermitian, "use_default_tol": tol is None}
    if isinstance(tol, Variable):
        return apply("matrix_rank", {"X": x, "TolTensor": cast_if_needed(tol, x.dtype)}, attrs, name)
    return apply("matrix_rank", {"X": x}, {**attrs, "tol": tol}, name)


def _transposed(x: Variable) -> Variable:
    return transpose(x, [*range(rank_of(x) - 2), -1, -2])


def _adjoint(x: Variable) -> Variable:
    return _transposed(ops.conj(x) if x.dtype in COMPLEX else x)


def pinv(x: Variable, rcond: NumberOrTensor = 1e-15, hermitian: bool = False, name: Name = None) -> Variable:
    """The pseudo-inverse. Singular values up to `rcond` times the largest count as zero."""
    if hermitian:
        values, u = eigh(x)
        v = u
    else:
        u, values, vh = svd(x)
        v = _adjoint(vh)
    sizes = ops.abs(values)
    is_kept = sizes > ops.max(sizes, -1, keepdim=True) * rcond
    inverted = where(is_kept, 1 / where(is_kept, values, 1.0), 0.0)
    return matmul(v * layers.unsqueeze(inverted, [-2]), _adjoint(u), name=name)


def cond(x: Variable, p: float | str | None = None, name: Name = None) -> Variable:
    """The condition number, by default in the 2-norm."""
    if rank_of(x) < 2:
        raise ArgumentError(f"cond takes matrices, but '{x.name}' is {x.spec}")
    if p in (None, 2, -2):
        values = svd(x)[1]
        largest, least = ops.max(values, -1), ops.min(values, -1)
        return least / largest if p == -2 else largest / least
    return _matrix_norm(x, p) * _matrix_norm(inverse(x), p)


def _matrix_norm(x: Variable, p: float | str | None) -> Variable:
    if p == "fro":
        return norm(x, "fro", [-2, -1])
    if p == "nuc":
        return sum(svd(x)[1], -1)
    if p not in (1, -1, float("inf"), -float("inf")):
        raise ArgumentError(f"p must be 'fro', 'nuc', 1, 2, inf or the negative of one, but got {p!r}")
    return (ops.max if float(p) > 0 else ops.min)(sum(ops.abs(x), -2 if p in (1, -1) else -1), -1)


def cov(
    x: Variable,
    rowvar: bool = True,
    ddof: bool = True,
    fweights: Variable | None = None,
    aweights: Variable | None = None,
    name: Name = None,
) -> Variable:
    """The covariance matrix of the rows. `fweights` repeat the observations, and `aweights` weigh them."""
    if rank_of(x) not in (1, 2):
        raise ArgumentError(f"cov takes one or two axes, but '{x.name}' is {x.spec}")
    rows = layers.unsqueeze(x, [0]) if rank_of(x) == 1 else x if rowvar or x.spec.shape[0] == 1 else _transposed(x)
    weights = ones([size_along(rows, 1)], REAL_PART.get(x.dtype, x.dtype))
    for given in (fweights, aweights):
        weights = weights if given is None else weights * _checked_weights(given, weights)
    total = sum(weights)
    lost = sum(weights * aweights) / total if ddof and aweights is not None else int(ddof)
    gaps = rows - sum(rows * weights, 1, keepdim=True) / total
    return layers.squeeze(matmul(gaps, _adjoint(gaps * weights)) / clip(total - lost, 0), [])


def _checked_weights(given: Variable, like: Variable) -> Variable:
    if not like.spec.admits(given.spec.shape):
        raise ArgumentError(f"cov needs a weight for each of {like.spec.shape[0]} observations, but got {given.spec}")
    if current_builder().is_eager and ops.any(given < 0):
        raise ArgumentError("the weights of cov must not be negative")
    return cast_if_needed(given, like.dtype)


def corrcoef(x: Variable, rowvar: bool = True, name: Name = None) -> Variable:
    covariances = cov(x, rowvar)
    if rank_of(covariances) < 2:
        return covariances / covariances
    deviations = ops.sqrt(ops.abs(diagonal(covariances)))
    out = covariances / layers.unsqueeze(deviations, [1]) / deviations
    return complex(clip(ops.real(out), -1, 1), clip(ops.imag(out), -1, 1)) if x.dtype in COMPLEX else clip(out, -1, 1)


def householder_product(x: Variable, tau: Variable, name: Name = None) -> Variable:
    """The first columns of the product of the reflections whose vectors lie below the diagonal of x.

    Differs: x is left as it was. Paddle sets its diagonal to 1.
    """
    if rank_of(x) < 2 or rank_of(tau) != rank_of(x) - 1 or not tau.shape[-1] <= x.shape[-1] <= x.shape[-2]:
        raise ArgumentError(f"expected tall matrices with a tau for at most each column, but got {x.spec}, {tau.spec}")
    out = eye(x.shape[-2], x.shape[-1], x.dtype) + zeros([size_along(x, at) for at in range(rank_of(x))], x.dtype)
    vectors = tril(x, -1) + out
    for at in reversed(range(tau.shape[-1])):
        vector = vectors[..., at : at + 1]
        out = out - matmul(vector * tau[..., at : at + 1, None], matmul(_adjoint(vector), out))
    return out


def pca_lowrank(x: Variable, q: int | None = None, center: bool = True, niter: int = 2, name: Name = None) -> Tensors:
    """Returns U, S and V for about the `q` leading components, found by randomized subspace iteration."""
    least = min(x.shape[-2:])
    q = min(6, least) if q is None else q
    if not 0 <= q <= least or niter < 0:
        raise ArgumentError(f"pca_lowrank needs q from 0 to {least} and niter from 0, but got {q} and {niter}")
    x = x - mean(x, -2, keepdim=True) if center else x
    basis = qr(matmul(x, randn([x.shape[-1], q], x.dtype)))[0]
    for _ in range(niter):
        basis = qr(matmul(x, qr(matmul(_adjoint(x), basis))[0]))[0]
    u, values, vh = svd(matmul(_adjoint(basis), x))
    return matmul(basis, u), values, _adjoint(vh)
