"""Which parameters are pruned, and by which function. As in Paddle, this is decided by their names."""

# ruff: noqa: F401

from oarlock.frontend.sparsity.prunable import *
from oarlock.frontend.sparsity.prunable import __all__ as __all__
from oarlock.frontend.sparsity.prunable import supported_layers_and_prune_func_map
