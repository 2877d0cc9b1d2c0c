"""The learning-rate schedules of dygraph mode."""

from oarlock.frontend.optim.schedules import *
from oarlock.frontend.optim.schedules import LearningRateDecay, _LearningRateEpochDecay  # noqa: F401
from oarlock.frontend.optim.schedules import __all__ as __all__
