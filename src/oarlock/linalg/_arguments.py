"""Converts the arguments and results of the solvers: arrays, eager tensors, and SciPy's sparse matrices."""

import numbers
from typing import Protocol, TypeGuard

import numpy as np

from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.aliases import ArrayLike
from oarlock.ir.variable import Variable
from oarlock.kernels.tensors import borrow


class Sparse(Protocol):
    """The part of SciPy's sparse matrices that the solvers use."""

    data: np.ndarray
    dtype: np.dtype
    ndim: int
    shape: tuple[int, ...]
    T: "Sparse"

    def __matmul__(self, block: np.ndarray, /) -> np.ndarray: ...
    def astype(self, dtype: str | np.dtype, *, copy: bool) -> "Sparse": ...
    def mean(self, axis: int, dtype: str, /) -> np.ndarray: ...
    def toarray(self) -> np.ndarray: ...
    def tocsr(self) -> "Sparse": ...


Dense = np.ndarray | VarBase
MatrixLike = ArrayLike | VarBase | Sparse


def is_sparse(given: object) -> TypeGuard[Sparse]:
    return hasattr(given, "tocsr")


def as_matrices(name: str, given: object) -> np.ndarray | Sparse:
    """Converts an argument to a float32 or float64 array of at least two axes, or to a CSR matrix."""
    if isinstance(given, Variable) and not isinstance(given, VarBase):
        raise ArgumentTypeError(f"{name} must have values, but '{given.name}' is a program's Variable; fetch it first")
    matrices: np.ndarray | Sparse = given.tocsr() if is_sparse(given) else np.asarray(given)
    if matrices.dtype.kind not in "biuf":
        raise ArgumentTypeError(f"{name} must hold real numbers, but is a {type(given).__name__} of {matrices.dtype}")
    if matrices.ndim < 2 or 0 in matrices.shape:
        raise ArgumentError(f"{name} must be a matrix or a batch of them, but its shape is {list(matrices.shape)}")
    if not np.isfinite(matrices if isinstance(matrices, np.ndarray) else matrices.data).all():
        raise ArgumentError(f"{name} holds NaN or infinity")
    is_narrow = matrices.dtype.kind == "f" and matrices.dtype.itemsize <= 4
    return matrices.astype("float32" if is_narrow else "float64", copy=False)


def wrap_like(given: object, array: np.ndarray) -> Dense:
    """The array as an eager tensor with no gradient if `given` is a tensor, and otherwise as it is."""
    return VarBase(borrow(array).to(given.values().device)) if isinstance(given, VarBase) else array


def checked_int(name: str, given: object, least: int, most: int | None = None) -> int:
    if not isinstance(given, numbers.Integral) or int(given) < least or (most is not None and int(given) > most):
        allowed = f"of at least {least}" if most is None else f"from {least} to {most}"
        raise ArgumentError(f"{name} must be an integer {allowed}, but got {given!r}")
    return int(given)
