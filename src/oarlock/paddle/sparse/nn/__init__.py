"""Layers for sparse tensors."""

from oarlock.paddle.sparse.nn import functional, layer
from oarlock.paddle.sparse.nn.layer import *

__all__ = layer.__all__
