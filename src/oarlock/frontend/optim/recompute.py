"""Recomputation, which trades time for memory, and the checks that all wrappers of an optimizer make."""

from collections.abc import Iterable, Sequence
from typing import Any

from oarlock.errors import ArgumentError, ArgumentTypeError, DygraphModeError, UnsupportedError
from oarlock.frontend.backward import Names, mark_checkpoints
from oarlock.frontend.optim.base import Callback, Optimizer
from oarlock.frontend.optim.clipping import Pair, Pairs
from oarlock.ir.dispatch import current_builder
from oarlock.ir.operator import Operator
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable

__all__ = ["RecomputeOptimizer"]


def require_static(user: object) -> None:
    if current_builder().is_eager:
        raise DygraphModeError(f"{type(user).__name__} works only in static programs")


def wrapped_optimizer(wrapper: object, optimizer: Any) -> Any:
    require_static(wrapper)
    if not hasattr(optimizer, "minimize"):
        raise ArgumentTypeError(f"{type(wrapper).__name__} wraps an optimizer, but got {optimizer!r}")
    return optimizer


class RecomputeOptimizer(Optimizer):
    """Saves memory: the gradients compute again what lies between the variables given to `_set_checkpoints`."""

    def __init__(self, optimizer: Optimizer) -> None:
        self._optimizer = wrapped_optimizer(self, optimizer)
        super().__init__(0.0)
        self._learning_rate, self._learning_rate_map = optimizer._learning_rate, optimizer._learning_rate_map
        self._checkpoints: Sequence[Variable | str] | None = None

    def _set_checkpoints(self, checkpoints: Sequence[Variable | str]) -> None:
        self._checkpoints = checkpoints

    def load(self, stat_dict: object) -> None:
        raise UnsupportedError("RecomputeOptimizer has no load")

    def backward(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameter_list: Names | None = None,
        no_grad_set: Names | None = None,
        callbacks: Sequence[Callback] | None = None,
    ) -> Pairs:
        if self._checkpoints is None:
            raise ArgumentError("RecomputeOptimizer needs its checkpoints; call _set_checkpoints first")
        if isinstance(loss, Variable):
            mark_checkpoints(loss.block.program, self._checkpoints)
        return self._optimizer.backward(loss, startup_program, parameter_list, no_grad_set, callbacks)

    def apply_gradients(self, params_grads: Iterable[Pair]) -> list[Operator]:
        return self._optimizer.apply_gradients(params_grads)

    def apply_optimize(self, loss: Variable, startup_program: Program | None, params_grads: Pairs) -> list[Operator]:
        return self._optimizer.apply_optimize(loss, startup_program, params_grads)
