"""A reader is a function that returns an iterable of samples. These make readers from readers."""

from oarlock.frontend.readers.decorators import *
from oarlock.frontend.readers.decorators import __all__ as __all__
