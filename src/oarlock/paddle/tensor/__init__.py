"""The tensor functions of 2.x, which `paddle` offers too."""

from oarlock.paddle.tensor import creation
from oarlock.paddle.tensor.creation import *

__all__ = [*creation.__all__]
