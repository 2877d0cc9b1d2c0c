"""Time by type of operator, in programs and in dygraph mode."""

from oarlock.frontend.profiler import *
from oarlock.frontend.profiler import __all__ as __all__
