"""`paddle.callbacks`: what `Model` calls as it trains, evaluates and predicts."""

from oarlock.paddle.hapi.callbacks import *
from oarlock.paddle.hapi.callbacks import __all__ as __all__
