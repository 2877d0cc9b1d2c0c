"""Reader decorators."""

from oarlock.frontend.readers.decorators import *
from oarlock.frontend.readers.decorators import __all__ as __all__
