"""Prunes a model, and keeps the pruned weights at zero while it trains."""

# ruff: noqa: F401

from oarlock.frontend.sparsity.pruning import *
from oarlock.frontend.sparsity.pruning import OptimizerWithSparsityGuarantee
from oarlock.frontend.sparsity.pruning import __all__ as __all__
from oarlock.ir.defaults import program_guard
from oarlock.paddle.fluid import layers
from oarlock.runtime.scope import global_scope
