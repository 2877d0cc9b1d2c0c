"""Products, norms and factorizations. Of the last, `paddle` itself offers only `cholesky` and `eigvalsh`."""

from typing import TYPE_CHECKING

from oarlock.paddle.tensor import _products
from oarlock.paddle.tensor._matrices import *
from oarlock.paddle.tensor._matrices import eigvalsh
from oarlock.paddle.tensor._products import *

if not TYPE_CHECKING:  # a type checker would take a computed `__all__` for an empty one
    __all__ = ["eigvalsh", *_products.__all__]
