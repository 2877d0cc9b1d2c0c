"""n:m masks of NumPy arrays, and their checks."""

from oarlock.frontend.sparsity.masks import *
from oarlock.frontend.sparsity.masks import __all__ as __all__
