"""Marking a function as deprecated."""

from collections.abc import Callable
from typing import TypeVar

__all__ = ["deprecated"]

_T = TypeVar("_T")


def deprecated(update_to: str = "", since: str = "", reason: str = "", level: int = 0) -> Callable[[_T], _T]:
    """Leaves the function as it is at every level, as the released builds of Paddle 2.4 and 2.6 do."""
    return lambda function: function
