"""Optimizers that wrap or follow another."""

from oarlock.frontend.optim.gradient_merge import GradientMergeOptimizer
from oarlock.frontend.optim.recompute import RecomputeOptimizer
from oarlock.paddle.incubate.optimizer.lookahead import LookAhead
from oarlock.paddle.incubate.optimizer.modelaverage import ModelAverage
from oarlock.paddle.optimizer import LBFGS

__all__ = ["LBFGS", "GradientMergeOptimizer", "LookAhead", "ModelAverage", "RecomputeOptimizer"]
