"""`paddle.incubate.asp`: n:m pruning."""

from oarlock.paddle.fluid.contrib.sparsity.asp import decorate, prune_model
from oarlock.paddle.fluid.contrib.sparsity.supported_layer_list import reset_excluded_layers, set_excluded_layers
from oarlock.paddle.fluid.contrib.sparsity.utils import calculate_density

__all__ = ["calculate_density", "decorate", "prune_model", "reset_excluded_layers", "set_excluded_layers"]
