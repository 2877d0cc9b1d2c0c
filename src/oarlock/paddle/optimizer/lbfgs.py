"""The limited-memory BFGS method."""

from collections.abc import Callable, Mapping
from typing import Any

from oarlock.errors import ArgumentError, MismatchError, UnsupportedError
from oarlock.frontend.dygraph.grad_mode import enable_grad
from oarlock.frontend.mode import Untraced
from oarlock.frontend.optim.clipping import GradientClipBase
from oarlock.frontend.optim.regularizers import append_regularization_ops
from oarlock.ir.variable import Variable
from oarlock.kernels.optim import lbfgs
from oarlock.paddle.optimizer.optimizer import Optimizer, Parameters, WeightDecay


class LBFGS(Optimizer):
    """Each `step` takes up to `max_iter` iterations. Its closure clears the gradients, and computes them and the loss.

    Differs: `weight_decay` and `grad_clip` are honoured, where Paddle ignores them.

    Raises: With either of them and a line search, which needs the gradient of the loss itself. In `minimize`.
    """

    def __init__(
        self,
        learning_rate: float = 1.0,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: GradientClipBase | None = None,
        name: str | None = None,
    ) -> None:
        if line_search_fn not in (None, "strong_wolfe"):
            raise ArgumentError(f"line_search_fn must be None or 'strong_wolfe', but got {line_search_fn!r}")
        if line_search_fn and (weight_decay or grad_clip):
            raise UnsupportedError("a line search cannot have weight_decay or grad_clip", "Add the decay to the loss.")
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._options = {
            "max_iter": max_iter,
            "max_eval": max_eval,
            "tolerance_grad": tolerance_grad,
            "tolerance_change": tolerance_change,
            "history_size": history_size,
            "line_search_fn": line_search_fn,
        }
        self.state: dict[str, Any] = {}

    def step(self, closure: Callable[[], Variable]) -> Variable:  # type: ignore[override]
        """Returns the closure's first loss."""
        parameters, losses = self._parameters(), list[Variable]()

        def move_to(weights: list) -> None:
            for parameter, values in zip(parameters, weights):
                parameter.replace(values, is_own=True)

        def objective(weights: list) -> tuple[float, list]:
            move_to(weights)
            with enable_grad():
                losses[1:] = [closure()]
            with Untraced():
                pairs = [(each, each.grad) for each in parameters if each.grad is not None]
                found = dict(append_regularization_ops((self._grad_clip or list)(pairs), self.regularization))
            return float(losses[-1]), [found[each].values() if each in found else None for each in parameters]

        weights = [each.values() for each in parameters]
        move_to(lbfgs.minimize(weights, objective, self.state, lr=self.get_lr(), **self._options))
        return losses[0]

    def minimize(self, *args: object, **kwargs: object) -> Any:
        raise UnsupportedError("LBFGS needs a closure, so call step instead of minimize")

    def state_dict(self) -> dict[str, Any]:
        return {"state": lbfgs.as_arrays(self.state)}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if "state" not in state_dict:
            raise MismatchError("the state was not saved by LBFGS")
        self.state = dict(state_dict["state"])
