"""Arithmetic, reductions and the products that Paddle keeps with them."""

from typing import TYPE_CHECKING

from oarlock.paddle.tensor import _elementwise, _reductions, _special, _table
from oarlock.paddle.tensor._elementwise import *
from oarlock.paddle.tensor._products import addmm, addmm_, diagonal, inner, inverse, kron, mm, outer, trace, vander
from oarlock.paddle.tensor._reductions import *
from oarlock.paddle.tensor._special import *
from oarlock.paddle.tensor._table import *

if not TYPE_CHECKING:  # a type checker would miss the names that are added
    __all__ = ["addmm", "addmm_", "diagonal", "inner", "inverse", "kron", "mm", "outer", "trace", "vander"]
    __all__ += [*_elementwise.__all__, *_reductions.__all__, *_special.__all__, *_table.__all__]
