"""The profiler of Paddle 1, under its name in 2.x."""

from oarlock.frontend.profiler import *
from oarlock.frontend.profiler import __all__ as __all__
