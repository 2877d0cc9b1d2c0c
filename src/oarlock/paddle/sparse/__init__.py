"""`paddle.sparse`: tensors that store only some of their elements, as coordinates (COO) or compressed rows (CSR)."""

from oarlock.paddle.sparse import binary, creation, nn, unary
from oarlock.paddle.sparse.binary import *
from oarlock.paddle.sparse.creation import *
from oarlock.paddle.sparse.unary import *

__all__ = [*binary.__all__, *creation.__all__, *unary.__all__]
