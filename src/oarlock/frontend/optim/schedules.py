"""The learning-rate schedules of dygraph mode. In each formula t is `step_num`.

Their attributes keep Paddle's names, because 1.5's checkpoints and users' subclasses go by them.
"""

import math
import numbers
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.eager import watch
from oarlock.errors import ArgumentError, ArgumentTypeError, MismatchError, warn
from oarlock.frontend.mode import current_tracer
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.types import dtype_name
from oarlock.ir.variable import Variable

__all__ = [
    "CosineDecay", "ExponentialDecay", "InverseTimeDecay", "LambdaDecay", "LinearLrWarmup", "MultiStepDecay",
    "NaturalExpDecay", "NoamDecay", "PiecewiseDecay", "PolynomialDecay", "ReduceLROnPlateau", "StepDecay",
]  # fmt: skip

_STEPS = "steps a learning-rate schedule"


Amount = float | Variable  # a rate, which a schedule may compute as a tensor


class LearningRateDecay:
    """A subclass gives the rate in `step`. An optimizer calls the object once for each update."""

    def __init__(self, begin: int = 0, step: int = 1, dtype: DTypeLike = "float32") -> None:
        self.step_num, self.step_size, self.dtype = begin, step, dtype

    def __call__(self) -> Variable:
        watch.interrupt(_STEPS)
        rate = self._as_tensor(self.step())
        self.step_num += self.step_size
        return rate

    def step(self) -> Amount:
        raise NotImplementedError(f"{type(self).__name__} must define step")

    def create_lr_var(self, lr: float) -> Variable:
        return current_tracer(type(self).__name__).tensor(np.array([float(lr)], dtype_name(self.dtype)), borrowing=True)

    def _as_tensor(self, rate: Amount) -> Variable:
        if not isinstance(rate, (Variable, numbers.Real, np.ndarray)):
            raise ArgumentTypeError(f"{type(self).__name__} must give a number or a tensor, but gave {rate!r}")
        return rate if isinstance(rate, Variable) else self.create_lr_var(as_plain(rate))

    def _state_keys(self) -> None:
        self.keys = ["step_num"]

    def state_dict(self) -> dict[str, object]:
        self._state_keys()
        return {key: as_plain(vars(self)[key]) for key in self.keys if key in vars(self)}

    def set_dict(self, state_dict: Mapping[str, Any]) -> None:
        watch.interrupt(_STEPS)
        self._state_keys()
        if missing := [key for key in self.keys if key not in state_dict]:
            raise MismatchError(f"the saved schedule has no '{missing[0]}', so it was not a {type(self).__name__}")
        if unused := [key for key in state_dict if key not in self.keys]:
            warn(f"{type(self).__name__} has no use for the saved '{unused[0]}'; was it another kind of schedule?")
        vars(self).update({key: as_plain(state_dict[key]) for key in self.keys})
        if "step_num" in self.keys:
            self._move_to(self.step_num)

    def _move_to(self, step_num: int) -> None:
        self.step_num = step_num


def as_plain(value: object) -> Any:
    """A tensor or an array of one element as a Python number, and anything else as it is."""
    is_number = isinstance(value, (Variable, np.ndarray, np.generic)) and math.prod(value.shape) == 1
    return np.asarray(value).item() if is_number else value


def _positive(name: str, steps: float) -> float:
    if not isinstance(steps, numbers.Real) or steps <= 0:
        raise ArgumentError(f"{name} must be a positive number, but got {steps!r}")
    return steps


def _fraction(decay_rate: float) -> float:
    if decay_rate >= 1:
        raise ArgumentError(f"decay_rate must be below 1, but got {decay_rate}")
    return decay_rate


class PiecewiseDecay(LearningRateDecay):
    """values[i] for the first i with t < boundaries[i], and after them all the last value."""

    def __init__(
        self,
        boundaries: Sequence[float],
        values: Sequence[float],
        begin: int,
        step: int = 1,
        dtype: DTypeLike = "float32",
    ) -> None:
        if len(values) < max(len(boundaries), 1):
            raise ArgumentError(f"{len(boundaries)} boundaries need {len(boundaries) + 1} values, not {len(values)}")
        super().__init__(begin, step, dtype)
        self.boundaries, self.values, self.vars = boundaries, values, list(values)

    def step(self) -> Amount:
        current = next((value for end, value in zip(self.boundaries, self.vars) if self.step_num < end), None)
        return self._as_tensor(self.vars[-1]) if current is None else current


class _PeriodicDecay(LearningRateDecay):
    """Goes by n = t / decay_steps, which `staircase` rounds down."""

    def __init__(
        self,
        learning_rate: Amount,
        decay_steps: float,
        decay_rate: float,
        staircase: bool = False,
        begin: int = 0,
        step: int = 1,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(begin, step, dtype)
        self.learning_rate, self.decay_steps = learning_rate, _positive("decay_steps", decay_steps)
        self.decay_rate, self.staircase = decay_rate, staircase

    def _periods(self) -> float:
        periods = self.step_num / self.decay_steps
        return math.floor(periods) if self.staircase else periods


class NaturalExpDecay(_PeriodicDecay):
    """rate * exp(-decay_rate * n)."""

    def step(self) -> Amount:
        return self._as_tensor(self.learning_rate * math.exp(-self.decay_rate * self._periods()))


class ExponentialDecay(_PeriodicDecay):
    """rate * decay_rate ^ n."""

    def step(self) -> Amount:
        return self._as_tensor(self.learning_rate * self.decay_rate ** self._periods())


class InverseTimeDecay(_PeriodicDecay):
    """rate / (1 + decay_rate * n)."""

    def step(self) -> Amount:
        return self._as_tensor(self.learning_rate / (1 + self.decay_rate * self._periods()))


class PolynomialDecay(LearningRateDecay):
    """Falls to `end_learning_rate` as (1 - t / decay_steps) ^ power. With `cycle`, the end moves on when reached."""

    def __init__(
        self,
        learning_rate: Amount,
        decay_steps: float,
        end_learning_rate: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        begin: int = 0,
        step: int = 1,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(begin, step, dtype)
        self.learning_rate, self.decay_steps = learning_rate, _positive("decay_steps", decay_steps)
        self.end_learning_rate, self.power, self.cycle = end_learning_rate, power, cycle

    def step(self) -> Amount:
        periods, end = self.step_num / self.decay_steps, self.end_learning_rate
        done = periods / max(math.ceil(periods), 1) if self.cycle else min(periods, 1)
        return self._as_tensor((self.learning_rate - end) * (1 - done) ** self.power + end)


class CosineDecay(LearningRateDecay):
    """rate * (1 + cos(pi * epoch / epochs)) / 2."""

    def __init__(
        self,
        learning_rate: Amount,
        step_each_epoch: float,
        epochs: float,
        begin: int = 0,
        step: int = 1,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(begin, step, dtype)
        self.learning_rate, self.epochs = learning_rate, _positive("epochs", epochs)
        self.step_each_epoch = _positive("step_each_epoch", step_each_epoch)

    def step(self) -> Amount:
        epoch = math.floor(self.step_num / self.step_each_epoch)
        return self._as_tensor(self.learning_rate * ((1 + math.cos(math.pi * epoch / self.epochs)) / 2))


class NoamDecay(LearningRateDecay):
    """rate / sqrt(d_model) * min(1 / sqrt(t), t / warmup_steps ^ 1.5)."""

    learning_rate = 1.0  # a saved one from before 1.8 has none

    def __init__(
        self,
        d_model: float,
        warmup_steps: float,
        begin: int = 1,
        step: int = 1,
        dtype: DTypeLike = "float32",
        learning_rate: float = 1.0,
    ) -> None:
        super().__init__(begin, step, dtype)
        self.learning_rate, self.d_model = learning_rate, _positive("d_model", as_plain(d_model))
        self.warmup_steps = _positive("warmup_steps", as_plain(warmup_steps))

    def step(self) -> Amount:
        factor = min(self.step_num**-0.5, self.step_num * self.warmup_steps**-1.5) if self.step_num else 0.0
        return self._as_tensor(self.learning_rate * (factor * self.d_model**-0.5))


class LinearLrWarmup(LearningRateDecay):
    """Rises from `start_lr` towards `end_lr` while t < warmup_steps, and is `learning_rate` from then on.

    Differs: Paddle 1.8 rises from 0. A restored state also restores the position of the inner schedule.
    """

    # For a pickled one that lacks them.
    start_lr = 0.0
    _begins: Sequence[int] = ()  # its own first step, and that of the inner schedule

    def __init__(
        self,
        learning_rate: Amount,
        warmup_steps: float,
        start_lr: float,
        end_lr: float,
        begin: int = 1,
        step: int = 1,
        dtype: DTypeLike = "float32",
    ) -> None:
        if not isinstance(learning_rate, (numbers.Real, LearningRateDecay)):
            raise ArgumentTypeError(f"learning_rate must be a number or a schedule, but got {learning_rate!r}")
        if end_lr <= start_lr:
            raise ArgumentError(f"end_lr must be above start_lr, but they are {end_lr} and {start_lr}")
        super().__init__(begin, step, dtype)
        self.learning_rate, self.warmup_steps = learning_rate, _positive("warmup_steps", warmup_steps)
        self.lr_ratio_before_warmup = (end_lr - start_lr) / warmup_steps
        self.start_lr = start_lr
        if isinstance(learning_rate, LearningRateDecay) and not isinstance(learning_rate, HeldRate):
            self._begins = [begin, learning_rate.step_num]

    def _move_to(self, step_num: int) -> None:
        super()._move_to(step_num)
        if self._begins and isinstance(self.learning_rate, LearningRateDecay):
            (own, inner), later = self._begins, self.learning_rate
            later._move_to(inner + (step_num - own) // self.step_size * later.step_size)

    def step(self) -> Amount:
        later = self.learning_rate() if isinstance(self.learning_rate, LearningRateDecay) else self.learning_rate
        rising = self.start_lr + self.lr_ratio_before_warmup * self.step_num
        return rising if self.step_num < self.warmup_steps else later


class HeldRate(LearningRateDecay):
    """A rate that the user's loop changes, and updates do not."""

    learning_rate: Any

    def __call__(self) -> Variable:
        watch.interrupt(_STEPS)
        self.learning_rate = self._as_tensor(self.learning_rate)
        return self.learning_rate


class ReduceLROnPlateau(HeldRate):
    """Multiplies the rate by `decay_rate` when more than `patience` calls of `step` in a row bring no better loss."""

    def __init__(
        self,
        learning_rate: Amount,
        mode: str = "min",
        decay_rate: float = 0.1,
        patience: int = 10,
        verbose: bool = False,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        eps: float = 1e-8,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self.mode, self.threshold_mode = mode.lower(), threshold_mode.lower()
        if self.mode not in ("min", "max"):
            raise ArgumentError(f"mode must be 'min' or 'max', but got {mode!r}")
        if self.threshold_mode not in ("rel", "abs"):
            raise ArgumentError(f"threshold_mode must be 'rel' or 'abs', but got {threshold_mode!r}")
        if not isinstance(learning_rate, (numbers.Real, Variable)):
            raise ArgumentTypeError(f"learning_rate must be a number or a tensor, but got {learning_rate!r}")
        self.learning_rate, self.decay_rate, self.min_lr, self.eps = learning_rate, _fraction(decay_rate), min_lr, eps
        self.patience, self.verbose, self.threshold, self.cooldown = patience, verbose, threshold, cooldown
        self.cooldown_counter = self.num_bad_epochs = self.epoch_num = 0
        self.best_loss: Any = None

    def _state_keys(self) -> None:
        self.keys = ["cooldown_counter", "best_loss", "num_bad_epochs", "epoch_num", "learning_rate"]

    def step(self, loss: Variable) -> None:  # type: ignore[override]
        watch.interrupt(_STEPS)
        if not isinstance(loss := as_plain(loss), numbers.Real):
            raise ArgumentError("the loss must be one number", "Take its mean first.")
        self.epoch_num += 1
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
        elif self.best_loss is None or self._is_better(loss, self.best_loss):
            self.best_loss, self.num_bad_epochs = loss, 0
        elif self.num_bad_epochs < self.patience:
            self.num_bad_epochs += 1
        else:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            old = as_plain(self.learning_rate)
            if old - (new := max(old * self.decay_rate, self.min_lr)) > self.eps:
                self.learning_rate = self.create_lr_var(new)
                if self.verbose:
                    print(f"Epoch {self.epoch_num}: the learning rate falls from {old:g} to {new:g}.")

    def _is_better(self, current: Any, best: float) -> bool:
        margin = self.threshold * (best if self.threshold_mode == "rel" else 1)
        return current < best - margin if self.mode == "min" else current > best + margin


class _LearningRateEpochDecay(HeldRate):
    """A subclass gives the rate for `epoch_num` in `get_lr`. The user's loop calls `epoch`."""

    base_lr: float
    epoch_num: int

    def __init__(self, learning_rate: float, dtype: DTypeLike | None = None) -> None:
        if not isinstance(learning_rate, numbers.Real):
            raise ArgumentTypeError(f"learning_rate must be a number, but got {learning_rate!r}")
        if learning_rate < 0:
            raise ArgumentError(f"learning_rate cannot be negative, but got {learning_rate}")
        self.base_lr, self.dtype, self.epoch_num = float(learning_rate), dtype or "float32", -1
        self.learning_rate = self.base_lr
        self.epoch()

    def _state_keys(self) -> None:
        self.keys = ["epoch_num", "learning_rate"]

    def epoch(self, epoch: int | None = None) -> None:
        watch.interrupt(_STEPS)
        self.epoch_num = self.epoch_num + 1 if epoch is None else epoch
        self.learning_rate = self.get_lr()

    def get_lr(self) -> Amount:
        raise NotImplementedError(f"{type(self).__name__} must define get_lr")


class StepDecay(_LearningRateEpochDecay):
    """Multiplies the rate by `decay_rate` every `step_size` epochs."""

    def __init__(self, learning_rate: float, step_size: int, decay_rate: float = 0.1) -> None:
        if not isinstance(step_size, numbers.Integral):
            raise ArgumentTypeError(f"step_size must be an integer, but got {step_size!r}")
        self.step_size = _positive("step_size", step_size)
        self.decay_rate: float = _fraction(decay_rate)
        super().__init__(learning_rate)

    def get_lr(self) -> Amount:
        return self.create_lr_var(self.base_lr * self.decay_rate ** (self.epoch_num // self.step_size))


class MultiStepDecay(_LearningRateEpochDecay):
    """Multiplies the rate by `decay_rate` at each of the epochs in `milestones`."""

    def __init__(self, learning_rate: float, milestones: Sequence[int], decay_rate: float = 0.1) -> None:
        if not isinstance(milestones, (list, tuple)):
            raise ArgumentTypeError(f"milestones must be a list, but got {milestones!r}")
        if not all(map(operator.lt, milestones, milestones[1:])):
            raise ArgumentError(f"milestones must rise, but got {milestones}")
        self.milestones, self.decay_rate = milestones, _fraction(decay_rate)
        super().__init__(learning_rate)

    def get_lr(self) -> Amount:
        passed = sum(self.epoch_num >= each for each in self.milestones)
        return self.create_lr_var(self.base_lr * self.decay_rate**passed)


class LambdaDecay(_LearningRateEpochDecay):
    """rate * lr_lambda(epoch)."""

    def __init__(self, learning_rate: float, lr_lambda: Callable[[int], float]) -> None:
        if not callable(lr_lambda):
            raise ArgumentTypeError(f"lr_lambda must be a function of the epoch, but got {lr_lambda!r}")
        self.lr_lambda = lr_lambda
        super().__init__(learning_rate)

    def get_lr(self) -> Amount:
        return self.base_lr * self.lr_lambda(self.epoch_num)
