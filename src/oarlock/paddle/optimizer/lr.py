"""Schedules of the learning rate. The user calls `step`, in either mode; t stands for `last_epoch`."""

import bisect
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError, MismatchError
from oarlock.frontend.layers.common import choice
from oarlock.frontend.optim.schedules import as_plain

__all__ = [
    "CosineAnnealingDecay",
    "CosineAnnealingWarmRestarts",
    "CyclicLR",
    "ExponentialDecay",
    "InverseTimeDecay",
    "LRScheduler",
    "LambdaDecay",
    "LinearLR",
    "LinearWarmup",
    "MultiStepDecay",
    "MultiplicativeDecay",
    "NaturalExpDecay",
    "NoamDecay",
    "OneCycleLR",
    "PiecewiseDecay",
    "PolynomialDecay",
    "ReduceOnPlateau",
    "StepDecay",
]  # fmt: skip


def _require_positive(**values: float) -> None:
    for name, value in values.items():
        if not value > 0:
            raise ArgumentError(f"{name} must be positive, but got {value!r}")


def _require_shrinking(**factors: float) -> None:
    for name, factor in factors.items():
        if factor >= 1:
            raise ArgumentError(f"{name} must be below 1, but got {factor!r}")


def _along_cosine(start: float, end: float, share: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * share)) / 2


class LRScheduler:
    """A subclass defines `get_lr`."""

    base_lr: float
    last_lr: float
    last_epoch: int
    verbose: bool
    _var_name: str | None = None  # in a program, the variable that holds the rate

    def __init__(self, learning_rate: float = 0.1, last_epoch: int = -1, verbose: bool = False) -> None:
        if not isinstance(learning_rate, numbers.Real):
            raise ArgumentTypeError(f"learning_rate must be a number, but got {type(learning_rate).__name__}")
        self.base_lr = self.last_lr = float(learning_rate)
        self.last_epoch, self.verbose = last_epoch, verbose
        self._start()

    def _start(self) -> None:
        self.step()

    def __call__(self) -> float:
        return self.last_lr

    def get_lr(self) -> float:
        raise NotImplementedError(f"{type(self).__name__} must define get_lr")

    def step(self, epoch: int | None = None) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        # A subclass whose `get_lr` goes on from the last rate defines this for a jump.
        formula = self.get_lr if epoch is None else getattr(self, "_get_closed_form_lr", self.get_lr)
        self._set_rate(formula())

    def _set_rate(self, rate: float) -> None:
        self.last_lr = rate
        if self.verbose:
            print(f"Epoch {self.last_epoch}: {type(self).__name__} set learning rate to {rate}.")

    def state_keys(self) -> None:
        """Sets `keys` to the attributes that are saved."""
        self.keys = ["last_epoch", "last_lr"]

    def state_dict(self) -> dict[str, Any]:
        self.state_keys()
        return {key: as_plain(vars(self)[key]) for key in self.keys if key in vars(self)}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.state_keys()
        if missing := [key for key in self.keys if key not in state_dict]:
            raise MismatchError(f"the state has no '{missing[0]}', so it was not saved by a {type(self).__name__}")
        vars(self).update({key: state_dict[key] for key in self.keys})

    def set_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.set_state_dict(state_dict)


class NoamDecay(LRScheduler):
    """rate / sqrt(d_model) * min(1 / sqrt(t), t / warmup_steps^1.5)."""

    def __init__(
        self, d_model: int, warmup_steps: int, learning_rate: float = 1.0, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        _require_positive(d_model=d_model, warmup_steps=warmup_steps)
        self.d_model, self.warmup_steps = d_model, warmup_steps
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr / math.sqrt(self.d_model) * self.last_epoch / max(self.last_epoch, self.warmup_steps) ** 1.5


class PiecewiseDecay(LRScheduler):
    """The value of the first boundary that t has not reached, or else the last value."""

    def __init__(
        self, boundaries: Sequence[int], values: Sequence[float], last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.boundaries, self.values = boundaries, values
        super().__init__(last_epoch=last_epoch, verbose=verbose)

    def get_lr(self) -> float:
        return next((rate for end, rate in zip(self.boundaries, self.values) if self.last_epoch < end), self.values[-1])


class _ByGamma(LRScheduler):
    def __init__(self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False) -> None:
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)


class NaturalExpDecay(_ByGamma):
    def get_lr(self) -> float:
        return self.base_lr / math.exp(min(self.gamma * self.last_epoch, 700))


class InverseTimeDecay(_ByGamma):
    def get_lr(self) -> float:
        return self.base_lr / (self.gamma * self.last_epoch + 1)


class ExponentialDecay(_ByGamma):
    def get_lr(self) -> float:
        return self.gamma**self.last_epoch * self.base_lr


class StepDecay(_ByGamma):
    """Multiplies the rate by `gamma` every `step_size` epochs."""

    def __init__(
        self, learning_rate: float, step_size: int, gamma: float = 0.1, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        _require_positive(step_size=step_size)
        _require_shrinking(gamma=gamma)
        self.step_size = step_size
        super().__init__(learning_rate, gamma, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.gamma ** (self.last_epoch // self.step_size) * self.base_lr


class MultiStepDecay(_ByGamma):
    """Multiplies the rate by `gamma` at each milestone."""

    def __init__(
        self,
        learning_rate: float,
        milestones: Sequence[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        if list(milestones) != sorted(set(milestones)):
            raise ArgumentError(f"the milestones must rise, but got {milestones!r}")
        _require_shrinking(gamma=gamma)
        self.milestones = milestones
        super().__init__(learning_rate, gamma, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.gamma ** bisect.bisect(self.milestones, self.last_epoch) * self.base_lr


class PolynomialDecay(LRScheduler):
    """Falls to `end_lr` in `decay_steps`. With `cycle`, that span grows each time that t passes it."""

    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        end_lr: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        _require_positive(decay_steps=decay_steps, power=power)
        self.decay_steps, self.end_lr, self.power, self.cycle = decay_steps, end_lr, power, cycle
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        spans = self.last_epoch / self.decay_steps
        done = spans / max(math.ceil(spans), 1) if self.cycle else min(spans, 1)
        return self.end_lr + (self.base_lr - self.end_lr) * (1 - done) ** self.power


class LinearWarmup(LRScheduler):
    """Rises from `start_lr` towards `end_lr`, and then follows `learning_rate`, a number or a schedule."""

    _INNER = "LinearWarmup_LR"

    def __init__(
        self,
        learning_rate: Any,
        warmup_steps: int,
        start_lr: float,
        end_lr: float,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        if not isinstance(learning_rate, (numbers.Real, LRScheduler)):
            raise ArgumentTypeError(f"learning_rate must be a number or a scheduler, but got {learning_rate!r}")
        _require_positive(warmup_steps=warmup_steps)
        self.learning_rate: Any = learning_rate
        self.warmup_steps, self.start_lr, self.end_lr = warmup_steps, start_lr, end_lr
        super().__init__(start_lr, last_epoch, verbose)

    def get_lr(self) -> float:
        if (since := self.last_epoch - self.warmup_steps) < 0:
            return self.start_lr + (self.end_lr - self.start_lr) * self.last_epoch / self.warmup_steps
        if not isinstance(self.learning_rate, LRScheduler):
            return self.learning_rate
        self.learning_rate.step(since)
        return self.learning_rate.last_lr

    def state_dict(self) -> dict[str, Any]:
        inner = {self._INNER: self.learning_rate.state_dict()} if isinstance(self.learning_rate, LRScheduler) else {}
        return super().state_dict() | inner

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if isinstance(self.learning_rate, LRScheduler):
            self.learning_rate.set_state_dict(state_dict.get(self._INNER, {}))
        super().set_state_dict(state_dict)


class LambdaDecay(LRScheduler):
    """rate * lr_lambda(t)."""

    def __init__(
        self, learning_rate: float, lr_lambda: Callable[[int], float], last_epoch: int = -1, verbose: bool = False
    ) -> None:
        if not callable(lr_lambda):
            raise ArgumentTypeError(f"lr_lambda must be a function of the epoch, but got {lr_lambda!r}")
        self.lr_lambda = lr_lambda
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.lr_lambda(self.last_epoch) * self.base_lr


class MultiplicativeDecay(LambdaDecay):
    """rate * lr_lambda(1) * ... * lr_lambda(t)."""

    def get_lr(self) -> float:
        return math.prod([self.base_lr, *map(self.lr_lambda, range(1, self.last_epoch + 1))])


class CosineAnnealingDecay(LRScheduler):
    """Falls along half a cosine to `eta_min` at `T_max`, and rises again.

    Differs: begun at a later `last_epoch`, it joins that curve, where Paddle starts again from the full rate.
    """

    def __init__(
        self, learning_rate: float, T_max: int, eta_min: float = 0, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        _require_positive(T_max=T_max)
        self.T_max, self.eta_min = T_max, float(eta_min)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return _along_cosine(self.base_lr, self.eta_min, self.last_epoch / self.T_max)


class ReduceOnPlateau(LRScheduler):
    """Multiplies the rate by `factor` once the metric has failed to improve more than `patience` times in a row."""

    def __init__(
        self,
        learning_rate: float,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        epsilon: float = 1e-8,
        verbose: bool = False,
    ) -> None:
        _require_shrinking(factor=factor)
        self.mode = choice("mode", mode.lower(), "min", "max")
        self.threshold_mode = choice("threshold_mode", threshold_mode.lower(), "rel", "abs")
        self.factor, self.patience, self.threshold = factor, patience, threshold
        self.cooldown, self.min_lr, self.epsilon = cooldown, min_lr, epsilon
        super().__init__(learning_rate, 0, verbose)

    def _start(self) -> None:
        self.cooldown_counter = self.num_bad_epochs = 0
        self.best: float | None = None

    def state_keys(self) -> None:
        super().state_keys()
        self.keys += ["best", "cooldown_counter", "num_bad_epochs"]

    def step(self, metrics: Any, epoch: int | None = None) -> None:  # type: ignore[override]
        if (values := np.asarray(metrics)).size != 1:
            raise ArgumentError(f"the metric must be one number, but has shape {list(values.shape)}")
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if self.cooldown_counter:
            self.cooldown_counter -= 1
        elif self._improves(values.item()):
            self.best, self.num_bad_epochs = values.item(), 0
        elif self.num_bad_epochs < self.patience:
            self.num_bad_epochs += 1
        else:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            if (lower := max(self.last_lr * self.factor, self.min_lr)) < self.last_lr - self.epsilon:
                self._set_rate(lower)

    def _improves(self, metric: float) -> bool:
        if self.best is None:
            return True
        gain = metric - self.best if self.mode == "max" else self.best - metric
        return gain > self.threshold * (self.best if self.threshold_mode == "rel" else 1)


class OneCycleLR(LRScheduler):
    """Rises to the largest rate and falls to the end one; with `three_phase`, by way of the first."""

    def __init__(
        self,
        max_learning_rate: float,
        total_steps: int,
        divide_factor: float = 25.0,
        end_learning_rate: float = 0.0001,
        phase_pct: float = 0.3,
        anneal_strategy: str = "cos",
        three_phase: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        _require_positive(total_steps=total_steps)
        if not 0 <= phase_pct * (1 + three_phase) <= 1:
            raise ArgumentError(f"phase_pct must be from 0 to {0.5 if three_phase else 1}, but got {phase_pct}")
        self.total_steps, self._strategy = total_steps, choice("anneal_strategy", anneal_strategy, "cos", "linear")
        first, peak = max_learning_rate / divide_factor, phase_pct * total_steps - 1
        descent = [(2 * peak, first)] if three_phase else []
        self._corners = [(0, first), (peak, max_learning_rate), *descent, (total_steps - 1, end_learning_rate)]
        super().__init__(first, last_epoch, verbose)

    def get_lr(self) -> float:
        if self.last_epoch > self.total_steps:
            raise ArgumentError(f"the cycle has only {self.total_steps} steps, but this is step {self.last_epoch}")
        phase = sum(self.last_epoch > step for step, _ in self._corners[1:-1])
        (begins, start), (ends, end) = self._corners[phase : phase + 2]
        share = (self.last_epoch - begins) / ((ends - begins) or 1)
        return _along_cosine(start, end, share) if self._strategy == "cos" else start + (end - start) * share


class CyclicLR(LRScheduler):
    """Rises and falls in straight lines, to a height that `mode` or `scale_fn` scales."""

    def __init__(
        self,
        base_learning_rate: float,
        max_learning_rate: float,
        step_size_up: int,
        step_size_down: int | None = None,
        mode: str = "triangular",
        exp_gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._up, self._down = step_size_up, step_size_up if step_size_down is None else step_size_down
        _require_positive(step_size_up=self._up, step_size_down=self._down)
        self.max_lr, self.gamma, self.scale_fn = max_learning_rate, exp_gamma, scale_fn
        self.mode = mode if scale_fn else choice("mode", mode, "triangular", "triangular2", "exp_range")
        self.scale_mode = choice("scale_mode", scale_mode, "cycle", "iterations")
        super().__init__(base_learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        cycles, at = divmod(self.last_epoch, self._up + self._down)
        if self.scale_fn:
            scale = self.scale_fn(cycles + 1 if self.scale_mode == "cycle" else self.last_epoch)
        else:
            scale = (
                self.gamma**self.last_epoch
                if self.mode == "exp_range"
                else 0.5 ** (cycles * (self.mode == "triangular2"))
            )
        height = min(at / self._up, 1 - (at - self._up) / self._down)
        return self.base_lr + (self.max_lr - self.base_lr) * height * scale


class LinearLR(LRScheduler):
    """The rate times a factor that goes from `start_factor` to `end_factor` in `total_steps`, and stays there."""

    def __init__(
        self,
        learning_rate: float,
        total_steps: int,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        _require_positive(total_steps=total_steps, start_factor=start_factor)
        if start_factor > 1 or not 0 <= end_factor <= 1:
            raise ArgumentError(f"the factors must be from 0 to 1, but got {start_factor} and {end_factor}")
        self.total_steps, self.start_factor, self.end_factor = total_steps, start_factor, end_factor
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        share = min(self.last_epoch / self.total_steps, 1)
        return self.base_lr * (self.start_factor + (self.end_factor - self.start_factor) * share)


class CosineAnnealingWarmRestarts(LRScheduler):
    """Half a cosine down to `eta_min`, again and again: first over `T_0` steps, and each time `T_mult` times longer.

    Differs: The place in the cycle follows from t, so a loaded state resumes there. Paddle's starts afresh.
    """

    def __init__(
        self,
        learning_rate: float,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        if not all(isinstance(each, int) and each > 0 for each in (T_0, T_mult)):
            raise ArgumentError(f"T_0 and T_mult must be positive integers, but got {T_0!r} and {T_mult!r}")
        self.T_0, self.T_mult, self.eta_min = T_0, T_mult, eta_min
        super().__init__(learning_rate, last_epoch, verbose)

    def step(self, epoch: int | None = None) -> None:
        """An epoch may have a fraction."""
        super().step(epoch)
        self.last_epoch = math.floor(self.last_epoch)

    def get_lr(self) -> float:
        self.T_cur, self.T_i = self.last_epoch % self.T_0 if self.T_mult == 1 else self.last_epoch, self.T_0
        while self.T_cur >= self.T_i:
            self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        return _along_cosine(self.base_lr, self.eta_min, self.T_cur / self.T_i)
