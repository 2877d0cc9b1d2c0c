"""The dtype of new parameters, and of tensors made from Python's floats."""

from oarlock.errors import ArgumentTypeError
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.types import FLOATING, as_dtype, dtype_name

__all__ = ["get_default_dtype", "set_default_dtype"]


_default_dtype = "float32"


def get_default_dtype() -> str:
    return _default_dtype


def set_default_dtype(d: DTypeLike) -> None:
    """Sets the dtype of new parameters, and of tensors made from Python's floats."""
    global _default_dtype
    if as_dtype(d) not in FLOATING:
        raise ArgumentTypeError(f"the default dtype must be a floating-point one, but got {dtype_name(d)}")
    _default_dtype = dtype_name(d)
