"""Generated names."""

from oarlock.paddle.fluid.unique_name import generate, guard, switch

__all__ = ["generate", "guard", "switch"]
