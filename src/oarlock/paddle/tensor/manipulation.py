"""Changing a tensor's shape, and reading or writing parts of it."""

from typing import TYPE_CHECKING

from oarlock.paddle.tensor import _indexed, _rearranging, _strided
from oarlock.paddle.tensor._indexed import *
from oarlock.paddle.tensor._products import tensordot
from oarlock.paddle.tensor._rearranging import *
from oarlock.paddle.tensor._strided import *
from oarlock.paddle.tensor._table import as_complex, as_real

if not TYPE_CHECKING:  # a type checker would take a computed `__all__` for an empty one
    __all__ = ["as_complex", "as_real", "tensordot", *_indexed.__all__, *_rearranging.__all__, *_strided.__all__]
