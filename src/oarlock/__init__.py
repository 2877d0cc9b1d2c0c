"""oarlock runs programs written for `paddle.fluid`, unchanged. Importing it loads no other library."""

from oarlock import errors
from oarlock.legacy import install
from oarlock.settings import configure

__version__ = "0.1.0"
__all__ = ["configure", "errors", "install"]
