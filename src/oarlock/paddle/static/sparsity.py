"""`paddle.static.sparsity`: n:m pruning."""

from collections.abc import Iterable

from oarlock.ir.program import Program
from oarlock.paddle.fluid.contrib.sparsity import supported_layer_list
from oarlock.paddle.fluid.contrib.sparsity.asp import decorate, prune_model
from oarlock.paddle.fluid.contrib.sparsity.supported_layer_list import add_supported_layer, reset_excluded_layers
from oarlock.paddle.fluid.contrib.sparsity.utils import calculate_density

__all__ = [
    "add_supported_layer", "calculate_density", "decorate", "prune_model", "reset_excluded_layers",
    "set_excluded_layers",
]  # fmt: skip


def set_excluded_layers(main_program: Program, param_names: Iterable[str]) -> None:
    """`incubate.asp.set_excluded_layers`, with its arguments the other way round."""
    supported_layer_list.set_excluded_layers(param_names, main_program)
