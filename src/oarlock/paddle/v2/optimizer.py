"""Optimizers, learning-rate schedules and model averaging. Gradients are summed over the batch, not averaged."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypedDict

from typing_extensions import Unpack

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.paddle.v2._graph import graph
from oarlock.runtime.v2_updates import Rule

__all__ = [
    "AdaDelta", "AdaGrad", "Adam", "Adamax", "DecayedAdaGrad", "L2Regularization", "ModelAverage", "Momentum",
    "RMSProp",
]  # fmt: skip


class L2Regularization(NamedTuple):
    rate: float


class ModelAverage(NamedTuple):
    """Keeps a running average of the parameters, which only `trainer.save_parameter_to_tar` uses."""

    average_window: float
    max_average_window: int | None = None
    do_average_in_cpu: bool = False


class OptimizerOptions(TypedDict, total=False):
    """The keyword arguments that every optimizer takes. `Optimizer` has their defaults."""

    learning_rate: float
    learning_rate_decay_a: float
    learning_rate_decay_b: float
    learning_rate_schedule: str
    learning_rate_args: str
    regularization: L2Regularization | Sequence[L2Regularization] | None
    model_average: ModelAverage | None
    gradient_clipping_threshold: float | None
    batch_size: int | None
    is_async: bool
    async_lagged_grad_discard_ratio: float


class Optimizer:
    """The base class. Its momentum, L2 rate and clipping threshold apply to parameters that set none themselves."""

    keeps_all_rows = False

    def __init__(
        self,
        rule: Rule,
        *,
        learning_rate: float = 1e-3,
        learning_rate_decay_a: float = 0.0,
        learning_rate_decay_b: float = 0.0,
        learning_rate_schedule: str = "poly",
        learning_rate_args: str = "",
        regularization: L2Regularization | Sequence[L2Regularization] | None = None,
        model_average: ModelAverage | None = None,
        gradient_clipping_threshold: float | None = None,
        batch_size: int | None = None,
        is_async: bool = False,
        async_lagged_grad_discard_ratio: float = 1.5,
    ) -> None:
        """The last three arguments are for a parameter server, so they have no effect."""
        decays = [regularization] if isinstance(regularization, L2Regularization) else regularization or []
        if not (isinstance(decays, (list, tuple)) and all(isinstance(each, L2Regularization) for each in decays)):
            raise ArgumentTypeError(f"regularization must be an L2Regularization, but got {regularization!r}")
        if not isinstance(model_average, (ModelAverage, type(None))):
            raise ArgumentTypeError(f"model_average must be a ModelAverage, but got {model_average!r}")
        if not isinstance(learning_rate, str) and learning_rate < 0:
            raise ArgumentError(f"learning_rate cannot be negative, but got {learning_rate}")
        constants = float(learning_rate), learning_rate_decay_a, learning_rate_decay_b, learning_rate_args
        self.rule, self.rate_at = rule, schedule(learning_rate_schedule, *constants)
        self.model_average = model_average if model_average and model_average.average_window > 0 else None
        self.defaults = graph().defaults = {"decay_rate": decays[-1].rate} if decays else {}
        if gradient_clipping_threshold is not None:
            self.defaults["gradient_clipping_threshold"] = gradient_clipping_threshold


class Momentum(Optimizer):
    """SGD with momentum. With `sparse`, rows absent from a batch keep moving, as they do without `sparse_update`."""

    def __init__(self, momentum: float | None = None, sparse: bool = False, **kwargs: Unpack[OptimizerOptions]) -> None:
        super().__init__(Rule("momentum"), **kwargs)
        self.keeps_all_rows = bool(sparse and momentum)
        if momentum is not None:
            self.defaults["momentum"] = momentum


class Adam(Optimizer):
    """The Adam optimizer.

    Differs: L2 counts, as part of the gradient. v2 dropped it.
    """

    def __init__(
        self, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-8, **kwargs: Unpack[OptimizerOptions]
    ) -> None:
        super().__init__(Rule("adam", epsilon=epsilon, beta1=beta1, beta2=beta2), **kwargs)


class Adamax(Optimizer):
    """Adam with the infinity norm in place of the second moment.

    Differs: L2 and the schedule count. A weight whose gradient has always been 0 stays as it is, not NaN.
    """

    def __init__(self, beta1: float = 0.9, beta2: float = 0.999, **kwargs: Unpack[OptimizerOptions]) -> None:
        super().__init__(Rule("adamax", beta1=beta1, beta2=beta2), **kwargs)


class AdaGrad(Optimizer):
    """Divides each gradient by the root of the sum of its squares so far.

    Differs: The schedule counts. v2 kept the first rate.
    """

    def __init__(self, **kwargs: Unpack[OptimizerOptions]) -> None:
        super().__init__(Rule("adagrad", epsilon=1e-6), **kwargs)


class DecayedAdaGrad(Optimizer):
    """AdaGrad whose sum of squares decays by `rho` at each step."""

    def __init__(self, rho: float = 0.95, epsilon: float = 1e-6, **kwargs: Unpack[OptimizerOptions]) -> None:
        super().__init__(Rule("decayed_adagrad", rho, epsilon), **kwargs)


class AdaDelta(Optimizer):
    def __init__(self, rho: float = 0.95, epsilon: float = 1e-6, **kwargs: Unpack[OptimizerOptions]) -> None:
        super().__init__(Rule("adadelta", rho, epsilon), **kwargs)


class RMSProp(Optimizer):
    def __init__(self, rho: float = 0.95, epsilon: float = 1e-6, **kwargs: Unpack[OptimizerOptions]) -> None:
        super().__init__(Rule("rmsprop", rho, epsilon), **kwargs)


_SHORTEST_AT_FIRST = 10000


class AverageWindows:
    """Decides when a model average starts a new window. The average covers the current window and the last one."""

    def __init__(self, options: ModelAverage) -> None:
        self._share, self._is_bounded = options.average_window, options.max_average_window is not None
        self._longest = math.inf if options.max_average_window is None else options.max_average_window
        self._shortest = min(_SHORTEST_AT_FIRST, self._longest)
        self._steps = self._steps_before_pass = self._current = self._previous = 0

    @property
    def count(self) -> int:
        return self._current + self._previous

    def closes_after_step(self) -> bool:
        self._steps, self._current = self._steps + 1, self._current + 1
        if self._current < max(self._shortest, min(self._longest, int(self._steps * self._share))):
            return False
        self._current, self._previous = 0, self._current
        return True

    def end_pass(self) -> None:
        if not self._is_bounded:
            self._longest, self._steps_before_pass = self._steps - self._steps_before_pass, self._steps
        self._shortest = min(self._shortest, self._steps)


Schedule = Callable[[int, int], float]


def schedule(name: str, rate: float, a: float, b: float, steps: str) -> Schedule:
    """Returns the learning rate as a function of the number of samples seen and of the pass number."""
    if name in ("manual", "pass_manual"):
        factor = _stepped(steps)
        return lambda samples, passes: rate * factor(samples if name == "manual" else passes)
    formulas: dict[str, Callable[[int], float]] = {
        "constant": lambda n: rate,
        "poly": lambda n: rate * (1 + a * n) ** -b,
        "caffe_poly": lambda n: rate * (1 - n / a) ** b if n <= a else 0.0,
        "exp": lambda n: rate * a ** (n / b),
        "discexp": lambda n: rate * a ** (n // b),
        "linear": lambda n: max(rate - a * n, b),
    }
    if name not in formulas:
        raise ArgumentError(
            f"learning_rate_schedule must be {', '.join(formulas)}, manual or pass_manual, not {name!r}"
        )
    if name.endswith("exp") and not b:
        raise ArgumentError(f"the schedule {name} divides by learning_rate_decay_b, so that cannot be 0")
    return lambda samples, passes: formulas[name](samples)


def _stepped(text: str) -> Callable[[int], float]:
    try:
        steps = [(int(end), float(factor)) for end, factor in (each.split(":") for each in text.split(","))]
    except ValueError:
        raise ArgumentError(f"learning_rate_args must be such as '1000:1.0,2000:0.9', but got {text!r}") from None
    return lambda count: next((factor for end, factor in steps if count <= end), steps[-1][1])
