"""The update rules. The gradient that they get is summed over the batch, never averaged."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.paddle.v2._graph import graph
from oarlock.paddle.v2._schedules import schedule
from oarlock.runtime.v2_updates import Rule

__all__ = [
    "AdaDelta", "AdaGrad", "Adam", "Adamax", "DecayedAdaGrad", "L2Regularization", "ModelAverage", "Momentum",
    "RMSProp",
]  # fmt: skip


class L2Regularization(NamedTuple):
    rate: float


class ModelAverage(NamedTuple):
    """The average shows only in `trainer.save_parameter_to_tar`."""

    average_window: float
    max_average_window: int | None = None
    do_average_in_cpu: bool = False


class Optimizer:
    """Its momentum, L2 rate and clipping threshold are the `defaults` of the parameters that have none of their own."""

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
        """The last three matter only to a parameter server."""
        decays: Any = [regularization] if isinstance(regularization, L2Regularization) else regularization or []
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
    """With `sparse`, rows that a batch lacks keep moving, as they would without `sparse_update`."""

    def __init__(self, momentum: float | None = None, sparse: bool = False, **kwargs: Any) -> None:
        super().__init__(Rule("momentum"), **kwargs)
        self.keeps_all_rows = bool(sparse and momentum)
        if momentum is not None:
            self.defaults["momentum"] = momentum


class Adam(Optimizer):
    """Differs: L2 counts, as part of the gradient. v2 dropped it."""

    def __init__(self, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-8, **kwargs: Any) -> None:
        super().__init__(Rule("adam", epsilon=epsilon, beta1=beta1, beta2=beta2), **kwargs)


class Adamax(Optimizer):
    """Differs: L2 and the schedule count. A weight whose gradient has always been 0 stays as it is, not NaN."""

    def __init__(self, beta1: float = 0.9, beta2: float = 0.999, **kwargs: Any) -> None:
        super().__init__(Rule("adamax", beta1=beta1, beta2=beta2), **kwargs)


class AdaGrad(Optimizer):
    """Differs: The schedule counts. v2 kept the first rate."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(Rule("adagrad", epsilon=1e-6), **kwargs)


class DecayedAdaGrad(Optimizer):
    def __init__(self, rho: float = 0.95, epsilon: float = 1e-6, **kwargs: Any) -> None:
        super().__init__(Rule("decayed_adagrad", rho, epsilon), **kwargs)


class AdaDelta(Optimizer):
    def __init__(self, rho: float = 0.95, epsilon: float = 1e-6, **kwargs: Any) -> None:
        super().__init__(Rule("adadelta", rho, epsilon), **kwargs)


class RMSProp(Optimizer):
    def __init__(self, rho: float = 0.95, epsilon: float = 1e-6, **kwargs: Any) -> None:
        super().__init__(Rule("rmsprop", rho, epsilon), **kwargs)
