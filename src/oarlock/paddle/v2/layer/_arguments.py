"""Checks of the sizes and numbers that layers are given."""

from oarlock.paddle.v2._arguments import common_size, one_column, positive, real

__all__ = ["common_size", "one_column", "positive", "real"]
