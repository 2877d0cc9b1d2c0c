"""The samplers of batches, and those that they are built on."""

from oarlock.frontend.loaders.samplers import *
from oarlock.frontend.loaders.samplers import __all__ as __all__
