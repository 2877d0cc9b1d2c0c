"""v2's optimizers. They run outside the program, because the user's callback comes between backward and update."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from types import EllipsisType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from oarlock.errors import user_site
from oarlock.interrupts import uninterrupted
from oarlock.ir.schema import OpDef, Slot
from oarlock.kernels.layout import laid_out_like
from oarlock.kernels.optim.adam import adam_update
from oarlock.runtime import probes
from oarlock.runtime.lod_tensor import Cell
from oarlock.runtime.scope import Scope

Buffers = dict[str, Tensor]
Gradient = Sequence[Tensor]  # the whole of it; or for a sparse update the rows, each listed once, and their values


class Rule(NamedTuple):
    """An optimization method and its hyperparameters."""

    method: str
    rho: float = 0.0
    epsilon: float = 0.0
    beta1: float = 0.0
    beta2: float = 0.0


BUFFERS = {
    "momentum": (),
    "adagrad": ("square",),
    "decayed_adagrad": ("square",),
    "rmsprop": ("square", "mean"),
    "adadelta": ("square", "move"),
    "adam": ("mean", "square"),
    "adamax": ("mean", "norm"),
}


class _Parameter:
    """A parameter with its optimizer state. `config` is its ParameterConfig."""

    def __init__(self, cell: Cell, config: Any, names: Sequence[str], buffers: Buffers, averaged: bool) -> None:
        self.cell, self.buffers, self.mask = cell, buffers, None
        self.rate, self.momentum, self.limit = config.learning_rate, config.momentum, config.gradient_clipping_threshold
        self.l1, self.l2, self.by_rows = config.decay_rate_l1, config.decay_rate, config.sparse_update
        self.names = [*names, *["velocity"] * bool(self.momentum)]
        self.sums = [torch.zeros_like(self.value) for _ in range(2 * averaged)]  # of this window, and of the last
        if self.by_rows:  # the step at which each row was last updated, decayed, and added to the average
            self.updated, self.decayed, self.summed = self.value.new_zeros(3, len(self.value), 1, dtype=torch.int64)
        for hook in config.update_hooks:
            self._prune(hook.sparsity_ratio)

    @property
    def value(self) -> Any:
        return self.cell.value

    def _prune(self, ratio: float) -> None:
        kept = self.value.abs().reshape(-1).topk(int(self.value.numel() * (1 - ratio))).indices
        mask = self.value.new_zeros(self.value.numel()).index_fill_(0, kept, 1).view(self.value.shape)
        self.mask = mask
        self.cell.store(self.value * mask, ())

    def state(self) -> Buffers:
        """Returns the optimizer's buffers, on the parameter's device and in its layout."""
        for name in self.names:
            found = self.buffers.get(name)
            found = torch.zeros_like(self.value) if found is None else laid_out_like(self.value, found)
            self.buffers[name] = found
        return self.buffers

    def bounded(self, grad: Tensor, rows: Tensor | EllipsisType = ...) -> Tensor:
        if self.mask is not None:
            grad = grad * self.mask[rows]
        return grad.clamp(-self.limit, self.limit) if self.limit else grad

    def shrink(self, value: Tensor, rate: float | Tensor, steps: int | Tensor = 1) -> None:
        """Applies the weight decay that follows a step, `steps` times over."""
        if self.l1:
            value.copy_(value.sign() * (value.abs() - rate * self.l1 * steps).clamp_(min=0))
        if self.l2:
            value.div_(1 + rate * self.l2 * steps)


class Updater:
    """Updates the parameters during one call of `train`. `buffers` holds their optimizer state between calls."""

    def __init__(
        self, rule: Rule, configs: Sequence[Any], scope: Scope, buffers: dict[str, Buffers], averaged: bool, device: str
    ) -> None:
        self.rule, self.steps, self._rate = rule, 0, 0.0
        self._parameters = {}
        for config in configs:
            cell: Any = scope.var(config.name)
            cell.value = cell.value.to(device)
            own = buffers.setdefault(config.name, {})
            self._parameters[config.name] = _Parameter(cell, config, BUFFERS[rule.method], own, averaged)

    def step(self, gradients: Mapping[str, Gradient], rate: float) -> None:
        (self._watched_step if probes.active else self._step)(gradients, rate)

    def _watched_step(self, gradients: Mapping[str, Gradient], rate: float) -> None:
        """Runs a step so that probes see it as one updating operator."""

        def kernel(*_: object) -> list[Tensor]:
            self._step(gradients, rate)
            return [each.value for each in self._parameters.values()]

        reads, writes = (Slot("Param"), Slot("Grad")), (Slot("ParamOut"),)
        update = OpDef(f"v2_{self.rule.method}", reads, writes, kernel, updates={"ParamOut": "Param"})
        values = [each.value for each in self._parameters.values()]
        probes.watched(update, kernel, user_site())(values, [each[-1] for each in gradients.values()])

    @uninterrupted
    def _step(self, gradients: Mapping[str, Gradient], rate: float) -> None:
        """Updates every parameter. One that got no gradient still has its decay and momentum applied."""
        self.steps, self._rate = self.steps + 1, rate
        dense = []
        for name, each in self._parameters.items():
            if not each.by_rows:
                found = gradients.get(name)
                grad = each.bounded(found[0]) if found else torch.zeros_like(each.value)
                if each.l2 and not each.l1 and self.rule.method in ("adam", "adamax"):
                    grad = grad.add(each.value, alpha=each.l2)
                dense.append((each, grad))
            elif name in gradients:
                self._step_rows(each, *gradients[name])
        if self.rule.method == "adam":
            self._adam(dense)
        for each, grad in dense:
            self._step_whole(each, grad)
        for each in self._parameters.values():
            each.cell.store(each.value, ())

    def _adam(self, dense: Sequence[tuple[_Parameter, Tensor]]) -> None:
        _, _, epsilon, beta1, beta2 = self.rule
        by_rate = defaultdict(list)
        for each, grad in dense:
            state = each.state()
            by_rate[each.rate].append((each.value, laid_out_like(each.value, grad), state["mean"], state["square"]))
        corrected = self._rate * (1 - beta2**self.steps) ** 0.5 / (1 - beta1**self.steps)
        for own, members in by_rate.items():
            adam_update(list(map(list, zip(*members))), corrected * own, beta1, beta2, epsilon)

    def _step_whole(self, each: _Parameter, grad: Tensor) -> None:
        rate, factor = self._rate * each.rate, None
        if self.rule.method == "adamax":
            mean, norm = (each.state()[name] for name in ("mean", "norm"))
            torch.maximum(norm.mul_(self.rule.beta2), grad.abs(), out=norm)
            mean.lerp_(grad, 1 - self.rule.beta1)
            divisor = norm.clamp(min=torch.finfo(norm.dtype).tiny)
            each.value.addcdiv_(mean, divisor, value=-rate / (1 - self.rule.beta1**self.steps))
        elif self.rule.method != "adam":
            weight = 1.0 if self.steps == 1 else 1 - self.rule.rho
            factor = _factor(self.rule, each.state(), grad, self.rule.rho, weight)
            _descend(each.value, grad, each.buffers, rate, factor, each.momentum, 0 if each.l1 else each.l2)
        if each.l1:
            each.shrink(each.value, rate if factor is None else rate * factor)
        if each.sums:
            each.sums[0] = laid_out_like(each.value, each.sums[0]).add_(each.value)

    def _step_rows(self, each: _Parameter, rows: Tensor, grad: Tensor) -> None:
        rate, grad, last = self._rate * each.rate, each.bounded(grad, rows), each.updated[rows]
        value, state = each.value[rows], {name: each.state()[name][rows] for name in each.names}
        kept, weight = self.rule.rho ** (self.steps - last), torch.where(last == 0, 1, 1 - self.rule.rho)
        factor = _factor(self.rule, state, grad, kept, weight)
        _descend(value, grad, state, rate, factor, each.momentum, 0)
        each.shrink(value, rate if factor is None else rate * factor, self.steps - each.decayed[rows])
        if each.sums:
            each.sums[0].index_add_(0, rows, value * (self.steps - each.summed[rows]))
        each.value[rows] = value
        each.updated[rows] = each.decayed[rows] = each.summed[rows] = self.steps
        for name, part in state.items():
            each.buffers[name][rows] = part

    @uninterrupted
    def catch_up(self) -> None:
        """Applies the delayed decay and averaging to the sparse rows that recent batches did not touch."""
        for each in self._parameters.values():
            if each.by_rows and self.steps:
                factor = _standing_factor(self.rule, each.state())
                rate = self._rate * each.rate * (1 if factor is None else factor * (each.updated > 0))
                each.shrink(each.value, rate, self.steps - each.decayed)
                if each.sums:
                    each.sums[0].add_(each.value * (self.steps - each.summed))
                each.decayed[:] = each.summed[:] = self.steps
                each.cell.store(each.value, ())

    def close_window(self) -> None:
        self.catch_up()
        for each in self._parameters.values():
            each.sums = [each.sums[1].zero_(), each.sums[0]]

    def average(self, name: str, count: int) -> Cell | None:
        """Returns a parameter's average over the last two windows, which have `count` steps.

        None if it is not trained.
        """
        each = self._parameters.get(name)
        return None if each is None else Cell((each.sums[0] + each.sums[1]) / count)


def _factor(rule: Rule, state: Buffers, grad: Tensor, kept: float | Tensor, weight: float | Tensor) -> Tensor | None:
    """Updates the accumulators, and returns the factor on each element's learning rate."""
    if rule.method == "momentum":
        return None
    square = state["square"]
    if rule.method == "adagrad":
        square.addcmul_(grad, grad)
    elif rule.method == "adadelta":
        square.lerp_(grad.square(), 1 - rule.rho)
        factor = ((state["move"] + rule.epsilon) / (square + rule.epsilon)).sqrt_()
        state["move"].lerp_((factor * grad).square_(), 1 - rule.rho)
        return factor
    else:
        square.mul_(kept).addcmul_(grad * weight, grad)
        if rule.method == "rmsprop":
            state["mean"].mul_(kept).add_(grad, alpha=1 - rule.rho)
    return _standing_factor(rule, state)


def _standing_factor(rule: Rule, state: Buffers) -> Tensor | None:
    if rule.method == "momentum":
        return None
    spread = state["square"] + rule.epsilon
    return (spread.addcmul_(state["mean"], state["mean"], value=-1) if rule.method == "rmsprop" else spread).rsqrt_()


def _descend(
    value: Tensor, grad: Tensor, state: Buffers, rate: float, factor: Tensor | None, momentum: float, l2: float
) -> None:
    slope = grad.add(value, alpha=l2) if l2 else grad
    moved = state["velocity"].mul_(momentum) if momentum else value
    if factor is None:
        moved.sub_(slope, alpha=rate)
    else:
        moved.addcmul_(slope, factor, value=-rate)
    if momentum:
        value.add_(moved)
