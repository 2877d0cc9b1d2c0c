"""Averages of the parameters over training, which stand in for them during evaluation."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any

from oarlock import settings
from oarlock.errors import ArgumentError, RunError
from oarlock.frontend.optim.base import Optimizer
from oarlock.frontend.optim.recompute import require_static
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir import schema, unique_name
from oarlock.ir.defaults import default_main_program, default_startup_program, program_guard
from oarlock.ir.dispatch import call
from oarlock.ir.name_scope import name_scope
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid import layers
from oarlock.paddle.fluid._optimizer_arguments import Decay
from oarlock.paddle.fluid.layers.learning_rate_scheduler import STEP_COUNTER
from oarlock.runtime.scope import global_scope

__all__ = ["ExponentialMovingAverage", "ModelAverage"]

_EMA_STEPS, _EMA_DECAY = "@EMA_STEP_COUNTER@", "scheduled_ema_decay_rate"
_SUMS, _COUNTS = ("sum_1", "sum_2", "sum_3"), ("num_accumulates", "old_num_accumulates", "num_updates")


def _here(variable: Variable, name: str | None = None) -> Variable:
    """Declares a value of the scope in the program being built."""
    block = default_main_program().global_block()
    return block.create_var(name=name or variable.name, shape=variable.shape, dtype=variable.dtype, persistable=True)


class _Average:
    def _choose_parameters(self) -> None:
        require_static(self)
        every = default_main_program().all_parameters()
        self._averaged = [each for each in every if each.do_model_average is None or each.do_model_average]
        self._backups = [unique_name.generate(f"{each.name}.backup") for each in self._averaged]
        self.apply_program, self.restore_program = Program(), Program()

    def _write_programs(self, average: Callable[[Variable], Variable]) -> None:
        for param, backup in zip(self._averaged, self._backups):
            with program_guard(self.apply_program):
                layers.assign(_here(param), _here(param, backup))
                layers.assign(average(param), _here(param))
            with program_guard(self.restore_program):
                layers.assign(_here(param, backup), _here(param))

    @contextlib.contextmanager
    def apply(self, executor: Any, need_restore: bool = True) -> Iterator[None]:
        """Inside the block, each parameter holds its average."""
        executor.run(self.apply_program)
        try:
            yield
        finally:
            if need_restore:
                self.restore(executor)

    def restore(self, executor: Any) -> None:
        if not all(map(global_scope().find_var, self._backups)):
            raise RunError("there is nothing to restore: apply has not run in this scope")
        executor.run(self.restore_program)


class ModelAverage(_Average, Optimizer):
    """The mean over the current window of steps and the one before. Make it after `minimize`.

    A window closes once it is `average_window_rate` of all the steps so far, within the two bounds.
    """

    def __init__(
        self,
        average_window_rate: float,
        min_average_window: int = 10000,
        max_average_window: int = 10000,
        regularization: Decay = None,
        name: str | None = None,
    ) -> None:
        if min_average_window > max_average_window:
            raise ArgumentError(
                f"min_average_window is {min_average_window}, above max_average_window {max_average_window}"
            )
        self._choose_parameters()
        super().__init__(0.0, regularization=regularization, name=name)
        self.average_window = average_window_rate
        self.min_average_window, self.max_average_window = min_average_window, max_average_window
        self.helper = LayerHelper("average_accumulate")
        for param in self._averaged:
            with default_main_program()._optimized_guard([param]), name_scope("move_average"):
                self._accumulate(param)
        self._write_programs(self._mean)

    def _accumulate(self, param: Variable) -> None:
        state = {f"in_{kind}": self._add_accumulator(kind, param) for kind in _SUMS}
        state |= {f"in_{kind}": self._add_accumulator(kind, param, "int64", shape=[1]) for kind in _COUNTS}
        attrs = {name: getattr(self, name) for name in ("average_window", "min_average_window", "max_average_window")}
        out = {slot: state[old] for slot, old in schema.lookup("average_accumulates").updates.items()}
        call("average_accumulates", {"param": param, **state}, attrs, out=out)

    def _mean(self, param: Variable) -> Variable:
        total, count = (
            layers.sums([_here(self._get_accumulator(kind, param)) for kind in kinds]) for kinds in (_SUMS, _COUNTS[:2])
        )
        return layers.elementwise_div(total, layers.cast(count, param.dtype))


class ExponentialMovingAverage(_Average):
    """m = decay * m + (1 - decay) * p at each step, from 0; `apply` gives m / (1 - decay^steps).

    With `thres_steps` the decay is at most (1 + thres_steps) / (10 + thres_steps).

    Differs: `apply` changes neither m, as Paddle 1.8's does, nor the learning rate, as 1.6's does. An integer
    `thres_steps` is honoured, and each average has a decay of its own.
    """

    def __init__(self, decay: float = 0.999, thres_steps: Variable | None = None, name: str | None = None) -> None:
        self._choose_parameters()
        main, startup = default_main_program(), default_startup_program().global_block()
        shares_counter = settings.current().release.ema_counts_with_schedule and startup.has_var(STEP_COUNTER)
        self._counter = startup.var(STEP_COUNTER) if shares_counter else None
        decay_name = unique_name.generate(_EMA_DECAY) if main.global_block().has_var(_EMA_DECAY) else _EMA_DECAY
        with main._lr_schedule_guard():
            self._decay_var = layers.create_global_var([1], decay, "float32", True, name=decay_name)
            self._decay_var.is_optional = decay_name != _EMA_DECAY
            if thres_steps is not None:
                self._warm_up(thres_steps, decay)
        self._ema_vars = {
            each.name: layers.create_global_var(
                each.shape, 0.0, each.dtype, True, name=unique_name.generate(f"{name or ''}{each.name}_ema")
            )
            for each in self._averaged
        }
        with program_guard(self.apply_program):
            self._weight = self._total_weight()
        self._write_programs(self._corrected)

    def _warm_up(self, thres_steps: Variable | float, decay: float) -> None:
        if isinstance(thres_steps, Variable):
            steps = layers.cast(thres_steps, "float32")
        else:
            steps = layers.fill_constant([1], "float32", thres_steps)
        layers.assign(layers.clip((steps + 1) / (steps + 10), -math.inf, decay), self._decay_var)

    def _total_weight(self) -> Variable:
        """1 - decay^steps, or 1 before the first step."""
        if self._counter is None:
            steps = layers.cast(layers.create_global_var([1], 0, "int64", True, name=_EMA_STEPS), "float32")
        else:
            assert self._counter.op is not None
            steps = layers.cast(_here(self._counter), "float32") - self._counter.op.attr("value")
        return 1 - layers.elementwise_pow(_here(self._decay_var), steps) * layers.cast(steps > 0, "float32")

    def _corrected(self, param: Variable) -> Variable:
        return _here(self._ema_vars[param.name]) / self._weight

    def update(self) -> None:
        """Appends the step that moves the averages. Call it after `minimize`."""
        if self._counter is None:
            with default_main_program()._lr_schedule_guard():  # so that a clone for testing does not count
                counter = layers.autoincreased_step_counter(_EMA_STEPS)
            counter.is_optional = settings.current().release.ema_counts_with_schedule
        for param in self._averaged:
            with param.block.program._optimized_guard([param]), name_scope("moving_average"):
                running = self._ema_vars[param.name]
                layers.assign(running * self._decay_var + param * (1 - self._decay_var), running)
