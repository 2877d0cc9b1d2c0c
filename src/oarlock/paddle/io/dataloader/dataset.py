"""Datasets, and ways of combining and dividing them."""

from oarlock.frontend.loaders.datasets import *
from oarlock.frontend.loaders.datasets import __all__ as __all__
