"""Generated names."""

from oarlock.frontend.unique_name import generate, guard, switch

__all__ = ["generate", "guard", "switch"]
