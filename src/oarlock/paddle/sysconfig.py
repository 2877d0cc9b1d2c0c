"""Where Paddle keeps its C++ headers and libraries."""

import os

__all__ = ["get_include", "get_lib"]


def get_include() -> str:
    """Differs: the folder does not exist, since oarlock has no C++ interface."""
    return os.path.join(os.path.dirname(__file__), "include")


def get_lib() -> str:
    """Differs: the folder does not exist, since oarlock has no C++ interface."""
    return os.path.join(os.path.dirname(__file__), "libs")
