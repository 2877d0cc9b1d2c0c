"""The Lookahead method."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from oarlock.errors import ArgumentError
from oarlock.frontend import layers
from oarlock.frontend.backward import Names
from oarlock.frontend.mode import Untraced, in_dygraph_mode
from oarlock.frontend.optim.clipping import Pair, Pairs
from oarlock.ir.block import Block
from oarlock.ir.defaults import program_guard
from oarlock.ir.dispatch import call
from oarlock.ir.operator import Operator
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.paddle.optimizer.optimizer import Optimizer, Parameters

_OWN = ("_slow_", "_lookahead_step_")  # in the names of its accumulators


class LookAhead(Optimizer):
    """Every `k` steps, slow weights move `alpha` of the way to the parameters, which then go back to them.

    Differs: The state dict also holds the inner optimizer's state and the count of steps, so that training resumes.
    """

    def __init__(self, inner_optimizer: Optimizer, alpha: float = 0.5, k: int = 5, name: str | None = None) -> None:
        if not (0 <= alpha <= 1 and isinstance(k, int) and k > 0):
            raise ArgumentError(f"alpha must be in [0, 1] and k a positive integer, but got {alpha!r} and {k!r}")
        super().__init__(alpha, cast(Parameters, inner_optimizer._parameter_list), name=name)
        self.inner_optimizer, self.alpha, self.k = inner_optimizer, alpha, k

    def step(self) -> None:
        self.inner_optimizer.step()
        with Untraced():
            self._create_optimization_pass([(each, each.grad) for each in self._parameters()])

    def minimize(  # type: ignore[override]
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameters: Names | None = None,
        no_grad_set: Names | None = None,
    ) -> tuple[list[Operator], Pairs]:
        updates, pairs = self.inner_optimizer.minimize(loss, startup_program, parameters, no_grad_set)
        with Untraced() if in_dygraph_mode() else program_guard(loss.block.program, startup_program):
            self._create_optimization_pass(pairs)
        return updates, pairs

    def _create_accumulators(self, block: Block, parameters: Sequence[Variable]) -> None:
        for param in parameters:
            self._add_accumulator("slow", param)
            self._add_accumulator("lookahead_step", param, "int32", shape=[1])

    def _append_optimize_op(self, block: Block, param_and_grad: Pair) -> None:
        fast = param_and_grad[0]
        slow, step = (self._get_accumulator(kind, fast) for kind in ("slow", "lookahead_step"))
        layers.assign(step + 1, step)
        zero = layers.zeros([1], "int32")
        is_first, is_due = (
            layers.cast(call("equal", {"X": each, "Y": zero}), fast.dtype) for each in (step - 1, step % self.k)
        )
        layers.assign(slow + (fast - slow) * (is_first + (1 - is_first) * is_due * self.alpha), slow)
        layers.assign(slow * is_due + fast * (1 - is_due), fast)

    def state_dict(self) -> dict[str, Any]:
        return self.inner_optimizer.state_dict() | super().state_dict()

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        own = {name: value for name, value in state_dict.items() if any(kind in name for kind in _OWN)}
        self.inner_optimizer.set_state_dict({name: value for name, value in state_dict.items() if name not in own})
        super().set_state_dict(own)
