"""`paddle.static.sparsity`: n:m pruning."""

from collections.abc import Iterable

from oarlock.frontend.sparsity import prunable
from oarlock.frontend.sparsity.masks import calculate_density
from oarlock.frontend.sparsity.prunable import add_supported_layer, reset_excluded_layers
from oarlock.frontend.sparsity.pruning import decorate, prune_model
from oarlock.ir.program import Program

__all__ = [
    "add_supported_layer", "calculate_density", "decorate", "prune_model", "reset_excluded_layers",
    "set_excluded_layers",
]  # fmt: skip


def set_excluded_layers(main_program: Program, param_names: Iterable[str]) -> None:
    """`incubate.asp.set_excluded_layers`, with its arguments the other way round."""
    prunable.set_excluded_layers(param_names, main_program)
