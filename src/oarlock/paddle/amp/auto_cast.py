"""The module behind `paddle.amp.auto_cast`. Once it is imported, that name is the function."""

from oarlock.frontend.mixed_precision.auto_cast import auto_cast, decorate

__all__ = ["auto_cast", "decorate"]
