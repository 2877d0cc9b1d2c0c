"""Gradient merging: several small batches make one update, as a large batch would."""

from collections.abc import Iterable

from oarlock.errors import ArgumentError
from oarlock.frontend import layers
from oarlock.frontend.backward import Names
from oarlock.frontend.layers.branches import Switch
from oarlock.frontend.optim.base import Optimizer
from oarlock.frontend.optim.clipping import Pair, Pairs
from oarlock.frontend.optim.recompute import wrapped_optimizer
from oarlock.ir import unique_name
from oarlock.ir.defaults import default_main_program, program_guard
from oarlock.ir.dispatch import call
from oarlock.ir.operator import Operator
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable

__all__ = ["GradientMergeOptimizer"]


def checked_steps(k_steps: object) -> int:
    if not isinstance(k_steps, int) or k_steps < 1:
        raise ArgumentError(f"k_steps must be a positive integer, but got {k_steps!r}")
    return k_steps


class GradientMergeOptimizer:
    """Adds up the gradients of `k_steps` runs, and then updates with their mean, or without `avg` their sum."""

    type = "gradient_merge"

    def __init__(self, inner_optimizer: Optimizer, k_steps: int = 1, avg: bool = True) -> None:
        self.inner_optimizer = wrapped_optimizer(self, inner_optimizer)
        self.k_steps, self.avg = checked_steps(k_steps), avg

    def minimize(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameter_list: Names | None = None,
        no_grad_set: Names | None = None,
    ) -> tuple[list[Operator], Pairs]:
        pairs = self.inner_optimizer.backward(loss, startup_program, parameter_list, no_grad_set)
        with program_guard(loss.block.program, startup_program):
            return self.apply_gradients(pairs), pairs

    def apply_gradients(self, params_grads: Iterable[Pair]) -> list[Operator]:
        program = default_main_program()
        start = len(program.global_block().ops)
        with program._optimized_guard([]):
            totals = [(param, _running_total(param, grad)) for param, grad in params_grads]
            step = layers.create_global_var([1], 0, "int32", True, name=unique_name.generate("gradient_merge_step"))
            layers.assign((step + 1) % self.k_steps, step)
            with Switch() as switch, switch.case(call("equal", {"X": step, "Y": layers.zeros([1], "int32")})):
                factor = 1 / self.k_steps if self.avg else 1.0
                self.inner_optimizer.apply_gradients([(param, total * factor) for param, total in totals])
                for _, total in totals:
                    layers.assign(layers.zeros(total.shape, total.dtype), total)
        return program.global_block().ops[start:]


def _running_total(param: Variable, grad: Variable) -> Variable:
    total = layers.create_global_var(param.shape, 0, grad.dtype, True, name=f"{param.name}@GRAD@GradientMerge")
    call("sum", {"X": [total, grad]}, out={"Out": total})
    return total
