"""Arithmetic, reductions and the products that Paddle keeps with them."""

from typing import TYPE_CHECKING

from oarlock.paddle.tensor import _elementwise, _reductions, _table
from oarlock.paddle.tensor._elementwise import *
from oarlock.paddle.tensor._reductions import *
from oarlock.paddle.tensor._table import *
from oarlock.paddle.tensor.linalg import addmm, diagonal, inner, inverse, kron, mm, outer, trace

if not TYPE_CHECKING:  # a type checker would miss the names that are added
    __all__ = ["addmm", "diagonal", "inner", "inverse", "kron", "mm", "outer", "trace"]
    __all__ += [*_elementwise.__all__, *_reductions.__all__, *_table.__all__]
