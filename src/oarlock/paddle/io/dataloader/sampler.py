"""The order in which samples are read. Shuffling draws from NumPy's global generator, as in Paddle."""

from oarlock.frontend.loaders.samplers import *
from oarlock.frontend.loaders.samplers import __all__ as __all__
