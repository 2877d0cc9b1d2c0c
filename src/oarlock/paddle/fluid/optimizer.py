"""The optimizers. In each formula g is the gradient and p the parameter."""

from collections.abc import Callable, Sequence
from typing import cast

from oarlock.errors import ArgumentError
from oarlock.frontend.backward import Names
from oarlock.frontend.optim import rules
from oarlock.frontend.optim.base import Accumulator, Hyperparameter, Optimizer
from oarlock.frontend.optim.clipping import GradientClipByNorm
from oarlock.frontend.optim.gradient_merge import *
from oarlock.frontend.optim.recompute import *
from oarlock.frontend.optim.state import Rate
from oarlock.ir.aliases import Attrs
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid._averages import *
from oarlock.paddle.fluid._optimizer_arguments import Clip, Decay, before_1_7
from oarlock.paddle.fluid._optimizer_wrappers import *


class SGDOptimizer(Optimizer):
    """p -= rate * g."""

    type = "sgd"
    __init__ = before_1_7("regularization", "name")(Optimizer.__init__)


class MomentumOptimizer(Optimizer):
    """v = momentum * v + g; p -= rate * v, or with `use_nesterov` p -= rate * (g + momentum * v)."""

    type = "momentum"
    _momentum, _use_nesterov = Hyperparameter("mu"), Hyperparameter()

    @before_1_7("use_nesterov", "regularization", "name")
    def __init__(
        self,
        learning_rate: Rate,
        momentum: float,
        parameter_list: Names | None = None,
        use_nesterov: bool = False,
        regularization: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._attrs, self._state = rules.momentum(momentum, use_nesterov)


class DGCMomentumOptimizer(MomentumOptimizer):
    """Momentum that compresses the gradients which GPUs on several machines exchange.

    Differs: gradients are exchanged whole, so it is exact momentum. Paddle refuses to run it without a GPU.
    """

    @before_1_7("use_nesterov", "local_grad_clip_norm", "num_trainers", "regularization", "name")
    def __init__(
        self,
        learning_rate: Rate,
        momentum: float,
        rampup_begin_step: int,
        rampup_step: int = 1,
        sparsity: Sequence[float] = (0.999,),
        parameter_list: Names | None = None,
        use_nesterov: bool = False,
        num_trainers: int | None = None,
        regularization: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
        local_grad_clip_norm: float | None = None,
    ) -> None:
        if rampup_begin_step < 0:
            raise ArgumentError(f"rampup_begin_step must not be negative, but got {rampup_begin_step}")
        if local_grad_clip_norm is not None:
            grad_clip = GradientClipByNorm(local_grad_clip_norm)
        super().__init__(learning_rate, momentum, parameter_list, use_nesterov, regularization, grad_clip, name)
        self._state = [Accumulator("Velocity", "_dgc_u_")]


class AdagradOptimizer(Optimizer):
    """s += g²; p -= rate * g / (sqrt(s) + epsilon)."""

    type = "adagrad"
    _epsilon = Hyperparameter()

    @before_1_7("regularization", "name", "initial_accumulator_value")
    def __init__(
        self,
        learning_rate: Rate,
        epsilon: float = 1e-6,
        parameter_list: Names | None = None,
        regularization: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._attrs, self._state = rules.adagrad(epsilon, initial_accumulator_value)


class AdamOptimizer(Optimizer):
    """p -= rate * sqrt(1 - beta2^t) / (1 - beta1^t) * m / (sqrt(v) + epsilon), for running means m of g and v of g².

    With `lazy_mode`, a sparse gradient updates only the rows that it holds.
    """

    type = "adam"
    _beta1, _beta2, _epsilon = Hyperparameter(), Hyperparameter(), Hyperparameter()

    @before_1_7("regularization", "name", "lazy_mode")
    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float | Variable = 0.9,
        beta2: float | Variable = 0.999,
        epsilon: float = 1e-8,
        parameter_list: Names | None = None,
        regularization: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
        lazy_mode: bool = False,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._attrs, self._state = rules.adam(beta1, beta2, epsilon, lazy_mode)


class AdamaxOptimizer(Optimizer):
    """u = max(beta2 * u + epsilon, |g|); p -= rate / (1 - beta1^t) * m / u, for the running mean m of g."""

    type = "adamax"
    _beta1, _beta2, _epsilon = Hyperparameter(), Hyperparameter(), Hyperparameter()

    @before_1_7("regularization", "name")
    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameter_list: Names | None = None,
        regularization: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._attrs, self._state = rules.adamax(beta1, beta2, epsilon)

    _finish_update = rules.advance_beta1_powers


class AdadeltaOptimizer(Optimizer):
    """p -= rate * d, where d = g * sqrt((E[d²] + epsilon) / (E[g²] + epsilon)).

    Differs: the rate is honoured. Paddle before 2.5 takes any rate as 1.
    """

    type = "adadelta"
    _rho, _epsilon = Hyperparameter(), Hyperparameter()

    @before_1_7("regularization", "name")
    def __init__(
        self,
        learning_rate: Rate,
        epsilon: float = 1e-6,
        rho: float = 0.95,
        parameter_list: Names | None = None,
        regularization: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._attrs, self._state = rules.adadelta(epsilon, rho)


class RMSPropOptimizer(Optimizer):
    """v = momentum * v + rate * g / sqrt(E[g²] + epsilon); p -= v. `centered` subtracts E[g]² under the root."""

    type = "rmsprop"
    _rho, _epsilon, _momentum = Hyperparameter("decay"), Hyperparameter(), Hyperparameter()

    @before_1_7("regularization", "name")
    def __init__(
        self,
        learning_rate: Rate,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        parameter_list: Names | None = None,
        regularization: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._attrs, self._state = rules.rmsprop(rho, epsilon, momentum, centered)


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


class _SelectiveDecay(Optimizer):
    """Leaves some parameters out of its operator's own weight decay."""

    _decay_attr: str
    _excludes: Callable[[Variable], bool] | None = None

    def _own_attrs(self, param: Variable) -> Attrs:
        return {self._decay_attr: 0.0} if self._excludes and self._excludes(param) else {}


class LambOptimizer(_SelectiveDecay):
    """p -= rate * |p| / |u| * u, where u is Adam's step plus `lamb_weight_decay` * p. Only 2.4 corrects Adam's bias."""

    type, _decay_attr = "lamb", "weight_decay"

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
        self._attrs, self._state = rules.lamb(lamb_weight_decay, beta1, beta2, epsilon)
        self._excludes = exclude_from_weight_decay_fn


class LarsMomentumOptimizer(_SelectiveDecay):
    """v = momentum * v + rate * lars_coeff * |p| / (|g| + d * |p|) * (g + d * p); p -= v, for the weight decay d."""

    type, _decay_attr = "lars_momentum", "lars_weight_decay"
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
            self._excludes = lambda param: any(part in param.name for part in exclude_from_weight_decay)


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
        return cast(int, self._attrs["seed"])

    @_seed.setter
    def _seed(self, seed: int | None) -> None:
        self._attrs["seed"] = seed or 0


SGD = SGDOptimizer
Momentum = MomentumOptimizer
Adagrad = AdagradOptimizer
Adam = AdamOptimizer
Adamax = AdamaxOptimizer
Adadelta = AdadeltaOptimizer
RMSProp = RMSPropOptimizer
DecayedAdagrad = DecayedAdagradOptimizer
Ftrl = FtrlOptimizer
Lamb = LambOptimizer
LarsMomentum = LarsMomentumOptimizer
Dpsgd = DpsgdOptimizer
