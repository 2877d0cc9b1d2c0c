"""What the solvers take and give: arrays, eager tensors, and SciPy's sparse matrices."""

import numbers
from typing import Any

import numpy as np

from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.variable import Variable
from oarlock.kernels.tensors import borrow


def is_sparse(given: Any) -> bool:
    return hasattr(given, "tocsr")


def as_matrices(name: str, given: Any) -> Any:
    """A float32 or float64 array of at least two axes, or a sparse matrix by rows."""
    if isinstance(given, Variable) and not isinstance(given, VarBase):
        raise ArgumentTypeError(f"{name} must have values, but '{given.name}' is a program's Variable; fetch it first")
    matrices = given.tocsr() if is_sparse(given) else np.asarray(given)
    if matrices.dtype.kind not in "biuf":
        raise ArgumentTypeError(f"{name} must hold real numbers, but is a {type(given).__name__} of {matrices.dtype}")
    if matrices.ndim < 2 or 0 in matrices.shape:
        raise ArgumentError(f"{name} must be a matrix or a batch of them, but its shape is {list(matrices.shape)}")
    if not np.isfinite(matrices.data if is_sparse(matrices) else matrices).all():
        raise ArgumentError(f"{name} holds NaN or infinity")
    is_narrow = matrices.dtype.kind == "f" and matrices.dtype.itemsize <= 4
    return matrices.astype("float32" if is_narrow else "float64", copy=False)


def in_kind_of(given: Any, array: np.ndarray) -> Any:
    """An eager tensor with no gradient if `given` is a tensor, and otherwise the array."""
    return VarBase(borrow(array).to(given.values().device)) if isinstance(given, VarBase) else array


def count(name: str, given: Any, least: int, most: int | None = None) -> int:
    if not isinstance(given, numbers.Integral) or int(given) < least or (most is not None and int(given) > most):
        allowed = f"of at least {least}" if most is None else f"from {least} to {most}"
        raise ArgumentError(f"{name} must be an integer {allowed}, but got {given!r}")
    return int(given)
