"""Einstein summation."""

from oarlock.paddle.tensor._products import einsum

__all__ = ["einsum"]
