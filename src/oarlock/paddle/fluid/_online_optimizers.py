"""Adagrad's relatives. In each formula g is the gradient and p the parameter."""

from oarlock.frontend.backward import Names
from oarlock.frontend.optim.base import Accumulator, Optimizer
from oarlock.frontend.optim.state import Rate
from oarlock.paddle.fluid._optimizer_arguments import Clip, Decay, before_1_7

__all__ = ["DecayedAdagrad", "DecayedAdagradOptimizer", "Ftrl", "FtrlOptimizer"]


class DecayedAdagradOptimizer(Optimizer):
    """s = decay * s + (1 - decay) * g²; p -= rate * g / (sqrt(s) + epsilon)."""

    type = "decayed_adagrad"
    _state = (Accumulator("Moment", "moment"),)

    @before_1_7("regularization", "name")
    def __init__(
        self,
        learning_rate: Rate,
        decay: float = 0.95,
        epsilon: float = 1e-6,
        parameter_list: Names | None = None,
        regularization: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._attrs = {"decay": decay, "epsilon": epsilon}


class FtrlOptimizer(Optimizer):
    """FTRL-Proximal (McMahan et al., 2013).

    Differs: `l2` is honoured. Paddle 1.x uses `l1` in its place.
    """

    type = "ftrl"
    _state = (Accumulator("SquaredAccumulator", "squared"), Accumulator("LinearAccumulator", "linear"))

    @before_1_7("regularization", "name")
    def __init__(
        self,
        learning_rate: Rate,
        l1: float = 0.0,
        l2: float = 0.0,
        lr_power: float = -0.5,
        parameter_list: Names | None = None,
        regularization: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._attrs = {"l1": l1, "l2": l2, "lr_power": lr_power}


DecayedAdagrad = DecayedAdagradOptimizer
Ftrl = FtrlOptimizer
