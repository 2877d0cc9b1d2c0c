"""Optimizers that train in low precision."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from oarlock import settings
from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend import layers
from oarlock.frontend.backward import Callback, Names
from oarlock.frontend.mixed_precision.op_lists import AutoMixedPrecisionLists
from oarlock.frontend.mixed_precision.programs import lower_precision
from oarlock.frontend.mode import require_static
from oarlock.frontend.optim.base import Optimizer
from oarlock.frontend.optim.clipping import Pairs
from oarlock.frontend.optim.loss_scaler import all_finite, append_undoable_step, persistable_number, unscaled
from oarlock.frontend.places import Place
from oarlock.ir.defaults import program_guard
from oarlock.ir.operator import Operator
from oarlock.ir.program import Program
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable
from oarlock.runtime.scope import Scope


class LowPrecisionOptimizer:
    """Lowers the precision of the loss's program, and then does what the optimizer that it wraps does."""

    def __init__(
        self, optimizer: Optimizer, dtype: VarType, lists: AutoMixedPrecisionLists | None, guarded: bool
    ) -> None:
        if not hasattr(optimizer, "apply_gradients"):
            raise ArgumentTypeError(f"expected an optimizer, but got {type(optimizer).__name__}")
        self._optimizer, self._marking = optimizer, (dtype, lists, guarded)

    def backward(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameter_list: Names | None = None,
        no_grad_set: Names | None = None,
        callbacks: Sequence[Callback] | None = None,
    ) -> Pairs:
        require_static("a mixed-precision optimizer")
        if not isinstance(loss, Variable):
            raise ArgumentTypeError(f"the loss must be a Variable, but got {type(loss).__name__}")
        lower_precision(loss.block.program, *self._marking)
        with program_guard(loss.block.program, startup_program):
            return self._gradients(loss, startup_program, parameter_list, no_grad_set, callbacks)

    def _gradients(self, loss: Variable, *options: Any) -> Pairs:
        return self._optimizer.backward(loss, *options)

    def apply_gradients(self, params_grads: Pairs) -> list[Operator]:
        return self._optimizer.apply_gradients(params_grads)

    def apply_optimize(self, loss: Variable, startup_program: Program | None, params_grads: Pairs) -> list[Operator]:
        with program_guard(loss.block.program, startup_program):
            return self.apply_gradients(params_grads)

    def minimize(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameter_list: Names | None = None,
        no_grad_set: Names | None = None,
    ) -> tuple[list[Operator], Pairs]:
        pairs = self.backward(loss, startup_program, parameter_list, no_grad_set)
        return self.apply_optimize(loss, startup_program, pairs), pairs

    def amp_init(
        self,
        place: Place,
        scope: Scope | None = None,
        test_program: Program | None = None,
        use_fp16_test: bool = False,
        use_bf16_test: bool = False,
    ) -> None:
        """Lowers the precision of `test_program` too, if asked to or if a guard is in use. The weights stay float32."""
        if test_program is not None and (use_fp16_test or use_bf16_test or self._marking[2]):
            lower_precision(test_program, *self._marking)


class LossScaleSchedule(NamedTuple):
    """The scale is multiplied by `growth` after `good_steps` finite steps in a row, and by `decay` after `bad_steps`
    overflows in a row.
    """

    good_steps: int
    bad_steps: int
    growth: float
    decay: float


class OptimizerWithMixedPrecision(LowPrecisionOptimizer):
    """Adds loss scaling. `backward` gives gradients that are no longer scaled."""

    def __init__(
        self,
        optimizer: Optimizer,
        lists: AutoMixedPrecisionLists | None,
        guarded: bool,
        scale: float,
        schedule: LossScaleSchedule | None,
    ) -> None:
        super().__init__(optimizer, VarType.FP16, lists, guarded)
        self._first_scale, self._schedule = scale, schedule
        self._scale: Variable | None = None
        self._scaled_loss: Variable | None = None

    def get_loss_scaling(self) -> Variable:
        if self._scale is None:
            self._scale = persistable_number("loss_scaling", self._first_scale, "float32")
        return self._scale

    def get_scaled_loss(self) -> Variable | None:
        return self._scaled_loss

    def _gradients(self, loss: Variable, *options: Any) -> Pairs:
        if self._scale is not None and self._scale.block.program is not loss.block.program:
            self._scale = None
        self._scaled_loss = loss * self.get_loss_scaling()
        pairs = [pair for pair in self._optimizer.backward(self._scaled_loss, *options) if pair[1] is not None]
        with loss.block.program._optimized_guard([]):
            return unscaled(pairs, self.get_loss_scaling())

    def apply_gradients(self, params_grads: Pairs) -> list[Operator]:
        if self._schedule is None or not (pairs := list(params_grads)):
            return super().apply_gradients(params_grads)
        with self.get_loss_scaling().block.program._optimized_guard([]):
            good = all_finite(pairs)
            updates = append_undoable_step(self._optimizer, pairs, good)
            _append_rescaling(self.get_loss_scaling(), good, self._schedule)
        return updates


def _append_rescaling(scale: Variable, good: Variable, schedule: LossScaleSchedule) -> None:
    """Appends the update of the loss scale. It stays finite, and an overflow never takes it below 1."""
    grows = _streak_reaches("num_good_steps", good, schedule.good_steps)
    shrinks = _streak_reaches("num_bad_steps", 1 - good, schedule.bad_steps)
    larger, smaller = scale * schedule.growth, layers.clip(scale * schedule.decay, 1.0, math.inf)
    choice = grows * layers.cast(layers.isfinite(larger), "int32") + shrinks * 2
    layers.assign(layers.gather(layers.concat([scale, larger, smaller]), choice), scale)


def _streak_reaches(name: str, continues: Variable, length: int) -> Variable:
    """Counts the consecutive steps in which `continues` is 1. Gives 1, and starts again, when they reach `length`."""
    count = persistable_number(name, 0, "int32")
    longer = (count + 1) * continues
    complete = layers.cast(longer >= length + settings.current().release.loss_scale_lags, "int32")
    layers.assign(longer * (1 - complete), count)
    return complete


def decorate(
    optimizer: Optimizer,
    amp_lists: AutoMixedPrecisionLists | None = None,
    init_loss_scaling: float | None = None,
    incr_every_n_steps: int = 1000,
    decr_every_n_nan_or_inf: int = 2,
    incr_ratio: float = 2.0,
    decr_ratio: float = 0.8,
    use_dynamic_loss_scaling: bool = True,
    use_pure_fp16: bool = False,
    use_fp16_guard: bool | None = None,
) -> OptimizerWithMixedPrecision:
    """Wraps an optimizer to train in float16 with loss scaling. The scale starts at 2**15, or at 1 when emulating 1.6.

    Differs: Weights, fetches and saved models stay float32, also with `use_pure_fp16`. A step whose gradients overflow
    is skipped whole, where Paddle takes it with gradients of zero.
    """
    scale = settings.current().release.first_loss_scale if init_loss_scaling is None else init_loss_scaling
    if not 0 < scale < math.inf:
        raise ArgumentError(f"init_loss_scaling must be a positive number, but got {scale!r}")
    schedule = LossScaleSchedule(incr_every_n_steps, decr_every_n_nan_or_inf, incr_ratio, decr_ratio)
    if use_dynamic_loss_scaling and min(schedule) <= 0:
        raise ArgumentError(f"the step counts and ratios of loss scaling must be positive, but are {tuple(schedule)}")
    guarded = use_pure_fp16 and use_fp16_guard is not False
    return OptimizerWithMixedPrecision(
        optimizer, amp_lists, guarded, scale, schedule if use_dynamic_loss_scaling else None
    )
