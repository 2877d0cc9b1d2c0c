"""Optimizers that change how another one is applied."""

from typing import Any

from oarlock import settings
from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.frontend.layers.branches import Switch
from oarlock.frontend.optim.base import Optimizer
from oarlock.frontend.optim.clipping import Pairs
from oarlock.frontend.optim.recompute import wrapped_optimizer
from oarlock.ir.defaults import default_startup_program, program_guard
from oarlock.ir.operator import Operator
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid import layers

__all__ = ["LookaheadOptimizer", "PipelineOptimizer"]


class LookaheadOptimizer:
    """Every `k` steps, slow weights move `alpha` of the way to the parameters, which then go back to them."""

    type = "lookahead"

    def __init__(self, inner_optimizer: Optimizer, alpha: float = 0.5, k: int = 5) -> None:
        if not (0 <= alpha <= 1 and isinstance(k, int) and k > 0):
            raise ArgumentError(f"alpha must be in [0, 1] and k a positive integer, but got {alpha!r} and {k!r}")
        self.inner_optimizer, self.alpha, self.k = wrapped_optimizer(self, inner_optimizer), alpha, k

    def minimize(self, loss: Variable, startup_program: Program | None = None) -> tuple[list[Operator], Pairs]:
        program, starts_late = loss.block.program, settings.current().release.lookahead_starts_late
        with program_guard(program, startup_program), program._optimized_guard([]):
            pairs = [(fast, _slow_copy(fast)) for fast in program.all_parameters()]
            step = layers.increment(layers.create_global_var([1], 0, "int32", True, name="lookahead_step"))
            if not starts_late:
                _start_from_fast(pairs, step)
        result = self.inner_optimizer.minimize(loss, startup_program=startup_program)
        with program_guard(program, startup_program), program._optimized_guard([]):
            if starts_late:
                _start_from_fast(pairs, step)
            k = layers.create_global_var([1], self.k, "int32", True, name="lookahead_k")
            alpha = layers.create_global_var([1], self.alpha, "float32", True, name="lookahead_alpha")
            with Switch() as switch, switch.case(layers.equal(step % k, layers.zeros_like(step))):
                for fast, slow in pairs:
                    layers.assign(layers.assign(fast * alpha + slow * (1 - alpha), slow), fast)
        return result


def _start_from_fast(pairs: Pairs, step: Variable) -> None:
    """In the first step, because the parameters may be loaded after the startup program has run."""
    with Switch() as switch, switch.case(layers.equal(step, layers.ones_like(step))):
        for fast, slow in pairs:
            layers.assign(fast, slow)


def _slow_copy(fast: Variable) -> Variable:
    fields: dict[str, Any] = {"name": f"{fast.name}@SLOW", "shape": fast.shape, "dtype": fast.dtype}
    startup = default_startup_program().global_block()
    startup.append_op("assign", {"X": fast.name}, {"Out": startup.create_var(persistable=True, **fields)})
    return fast.block.create_var(persistable=True, **fields)


class PipelineOptimizer:
    """Cuts a program into stages that run on different devices.

    Raises: `minimize` always does. Use the wrapped optimizer by itself.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        cut_list: Any = None,
        place_list: Any = None,
        concurrency_list: Any = None,
        queue_size: int = 30,
        sync_steps: int = 1,
        start_cpu_core_id: int = 0,
    ) -> None:
        wrapped_optimizer(self, optimizer)

    def minimize(
        self, loss: Variable, startup_program: Any = None, parameter_list: Any = None, no_grad_set: Any = None
    ) -> None:
        raise UnsupportedError("oarlock cannot run a program as a pipeline", "Use the wrapped optimizer by itself.")
