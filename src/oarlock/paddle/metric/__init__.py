"""`paddle.metric`."""

from oarlock.paddle.metric.metrics import *
from oarlock.paddle.metric.metrics import __all__ as __all__
