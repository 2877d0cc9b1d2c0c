"""The dtypes, and the limits of their values."""

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.types import FLOATING, REAL_PART, VarType, as_dtype, dtype_name

__all__ = [
    "bfloat16", "bool", "complex64", "complex128", "dtype", "finfo", "float16", "float32", "float64", "iinfo", "int8",
    "int16", "int32", "int64", "uint8",
]  # fmt: skip

dtype = VarType
bool, uint8 = VarType.BOOL, VarType.UINT8
int8, int16, int32, int64 = VarType.INT8, VarType.INT16, VarType.INT32, VarType.INT64
complex64, complex128 = VarType.COMPLEX64, VarType.COMPLEX128
bfloat16, float16, float32, float64 = VarType.BF16, VarType.FP16, VarType.FP32, VarType.FP64

# The bits of the exponent and of the fraction.
_LAYOUTS = {float16: (5, 10), bfloat16: (8, 7), float32: (8, 23), float64: (11, 52)}


class _Limits:
    def __repr__(self) -> str:
        fields = (f"{name}={value:{'g' * (type(value) is float)}}" for name, value in vars(self).items())
        return f"paddle.{type(self).__name__}({', '.join(fields)})"


class iinfo(_Limits):
    """The range of an integer dtype."""

    def __init__(self, dtype: DTypeLike) -> None:
        if "int" not in (name := dtype_name(dtype)):
            raise ArgumentError(f"iinfo takes an integer dtype, but got {name}")
        limits = np.iinfo(name)
        self.min, self.max, self.bits, self.dtype = limits.min, limits.max, limits.bits, name


class finfo(_Limits):
    """The range and the precision of a floating-point dtype, or of the parts of a complex one."""

    def __init__(self, dtype: DTypeLike) -> None:
        if (real := REAL_PART.get(as_dtype(dtype), as_dtype(dtype))) not in FLOATING:
            raise ArgumentError(f"finfo takes a floating-point dtype, but got {dtype_name(dtype)}")
        exponent, fraction = _LAYOUTS[real]
        highest, eps = 2 ** (exponent - 1) - 1, 2.0**-fraction
        largest = (2 - eps) * 2.0**highest
        self.min, self.max, self.eps, self.resolution = -largest, largest, eps, 10.0 ** -int(-np.log10(eps))
        self.smallest_normal = self.tiny = 2.0 ** (1 - highest)
        self.bits, self.dtype = 1 + exponent + fraction, dtype_name(real)
