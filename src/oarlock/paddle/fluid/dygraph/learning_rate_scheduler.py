"""The learning-rate schedules of dygraph mode."""

from oarlock.frontend.optim.schedules import *
from oarlock.frontend.optim.schedules import LearningRateDecay, __all__, _LearningRateEpochDecay  # noqa: F401
