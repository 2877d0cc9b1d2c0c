"""The learning-rate schedules of dygraph mode."""

from oarlock.paddle.fluid._rate_decays import *
from oarlock.paddle.fluid._rate_decays import LearningRateDecay, __all__, _LearningRateEpochDecay  # noqa: F401
