"""A reader is a function that returns an iterable of samples. These make readers from readers."""

from oarlock.paddle.reader.decorator import *
from oarlock.paddle.reader.decorator import __all__ as __all__
