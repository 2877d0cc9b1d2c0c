"""`paddle.incubate.asp`: n:m pruning."""

from oarlock.frontend.sparsity.masks import calculate_density
from oarlock.frontend.sparsity.prunable import reset_excluded_layers, set_excluded_layers
from oarlock.frontend.sparsity.pruning import decorate, prune_model

__all__ = ["calculate_density", "decorate", "prune_model", "reset_excluded_layers", "set_excluded_layers"]
