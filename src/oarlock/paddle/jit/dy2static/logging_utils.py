"""The levels of the translator's log."""

from oarlock.frontend.to_static.logs import *
from oarlock.frontend.to_static.logs import __all__ as __all__
