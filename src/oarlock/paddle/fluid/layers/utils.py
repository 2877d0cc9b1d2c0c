"""Nested lists, tuples and dicts of tensors, which cells, loops and branches take in place of one."""

from oarlock.frontend.layers.nests import *
from oarlock.frontend.layers.nests import __all__ as __all__
