"""Optimizers that scale each parameter's step by a norm. In each formula g is the gradient and p the parameter."""

from collections.abc import Callable
from typing import Any

from oarlock.frontend.backward import Names
from oarlock.frontend.optim.base import Accumulator, Optimizer
from oarlock.frontend.optim.state import Rate
from oarlock.ir.block import Block
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid._optimizer_arguments import Clip, Decay, before_1_7

__all__ = ["Dpsgd", "DpsgdOptimizer", "Lamb", "LambOptimizer", "LarsMomentum", "LarsMomentumOptimizer"]


class _SelectiveDecay(Optimizer):
    """Leaves some parameters out of its operator's own weight decay."""

    def _exclude(self, attr: str, excluded: Callable[[Variable], bool]) -> None:
        decay = self._attrs[attr]

        def append(block: Block, param_and_grad: tuple[Any, Any]) -> Any:
            self._attrs[attr] = 0.0 if excluded(param_and_grad[0]) else decay
            return type(self)._append_optimize_op(self, block, param_and_grad)

        # On the instance, because dygraph mode takes one step for all only while this hook is the inherited one.
        self._append_optimize_op = append  # type: ignore[method-assign]


class LambOptimizer(_SelectiveDecay):
    """p -= rate * |p| / |u| * u, where u is Adam's step plus `lamb_weight_decay` * p. Only 2.4 corrects Adam's bias."""

    type = "lamb"

    @before_1_7("regularization", "exclude_from_weight_decay_fn", "name")
    def __init__(
        self,
        learning_rate: Rate = 0.001,
        lamb_weight_decay: float = 0.01,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        parameter_list: Names | None = None,
        regularization: Decay = None,
        grad_clip: Clip = None,
        exclude_from_weight_decay_fn: Callable[[Variable], bool] | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._attrs = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon, "weight_decay": lamb_weight_decay}
        self._state = [
            Accumulator("Moment1", "moment1"),
            Accumulator("Moment2", "moment2"),
            Accumulator("Beta1Pow", "beta1_pow_acc", beta1, [1]),
            Accumulator("Beta2Pow", "beta2_pow_acc", beta2, [1]),
        ]
        if exclude_from_weight_decay_fn is not None:
            self._exclude("weight_decay", exclude_from_weight_decay_fn)


class LarsMomentumOptimizer(_SelectiveDecay):
    """v = momentum * v + rate * lars_coeff * |p| / (|g| + d * |p|) * (g + d * p); p -= v, for the weight decay d."""

    type = "lars_momentum"
    _state = (Accumulator("Velocity", "velocity"),)

    @before_1_7("regularization", "name")
    def __init__(
        self,
        learning_rate: Rate,
        momentum: float,
        lars_coeff: float = 0.001,
        lars_weight_decay: float = 0.0005,
        parameter_list: Names | None = None,
        regularization: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
        exclude_from_weight_decay: list[str] | None = None,
        epsilon: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._attrs = {
            "mu": momentum,
            "lars_coeff": lars_coeff,
            "lars_weight_decay": lars_weight_decay,
            "epsilon": epsilon,
        }
        if exclude_from_weight_decay:
            self._exclude("lars_weight_decay", lambda p: any(part in p.name for part in exclude_from_weight_decay))


class DpsgdOptimizer(Optimizer):
    """p -= rate * (g clipped to the norm `clip` + noise / batch_size), with noise of deviation `sigma`.

    Differs: each element gets noise of its own. Paddle adds one number to a whole parameter.
    """

    type = "dpsgd"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        clip: float = 0.9,
        batch_size: float = 0.999,
        sigma: float = 1e-8,
        parameter_list: Names | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list)
        self._attrs = {"clip": clip, "batch_size": batch_size, "sigma": sigma, "seed": 0}

    @property
    def _seed(self) -> int:
        return self._attrs["seed"]

    @_seed.setter
    def _seed(self, seed: int | None) -> None:
        self._attrs["seed"] = seed or 0


Lamb = LambOptimizer
LarsMomentum = LarsMomentumOptimizer
Dpsgd = DpsgdOptimizer
