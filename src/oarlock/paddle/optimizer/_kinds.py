"""Paddle 2's optimizers. Each has the formula of fluid's optimizer of that name."""

import numbers
from collections.abc import Callable

from oarlock import settings
from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend.optim import rules
from oarlock.frontend.optim.base import Clip, Hyperparameter
from oarlock.frontend.optim.clipping import GradientClipBase, Pairs
from oarlock.frontend.optim.regularizers import L2Decay
from oarlock.ir.aliases import Attrs
from oarlock.ir.variable import Variable
from oarlock.paddle.optimizer.optimizer import Group, Optimizer, Parameters, Rate, WeightDecay


class _DefaultRate(float):
    """Tells Paddle's default apart from the same number given by the caller."""


_DEFAULT_RATE = _DefaultRate(0.001)


def _check_fractions(**fractions: rules.Beta) -> None:
    for name, value in fractions.items():
        if isinstance(value, numbers.Real) and not 0 <= float(value) < 1:
            raise ArgumentError(f"{name} must be from 0 to below 1, but got {value}")


class SGD(Optimizer):
    """Plain gradient descent."""

    type, _rule = "sgd", staticmethod(rules.sgd)

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: GradientClipBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._multi_precision = multi_precision


class Momentum(Optimizer):
    """`rescale_grad` multiplies each gradient after clipping, and before weight decay."""

    type, _rule = "momentum", staticmethod(rules.momentum)
    _velocity_acc_str = "velocity"
    _momentum, _use_nesterov = Hyperparameter(), Hyperparameter()

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        momentum: float = 0.9,
        parameters: Parameters = None,
        use_nesterov: bool = False,
        weight_decay: WeightDecay = None,
        grad_clip: GradientClipBase | None = None,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._options = {"momentum": momentum, "use_nesterov": use_nesterov}
        self._multi_precision = multi_precision
        self._rescale_grad = rescale_grad

    def _group_decay(self, group: Group) -> WeightDecay:
        """Here alone, as in Paddle, None turns the optimizer's L2 decay off."""
        is_off = group.get("weight_decay", 0.0) is None and isinstance(self.regularization, L2Decay)
        return 0.0 if is_off else super()._group_decay(group)

    def _clipped(self, clip: Clip, pairs: Pairs) -> Pairs:
        factor = self._group_of(pairs[0][0]).get("rescale_grad", self._rescale_grad)
        return [(param, grad if factor == 1 or grad is None else grad * factor) for param, grad in clip(pairs)]


class Adagrad(Optimizer):
    """Divides by the root of the sum of the squared gradients."""

    type, _rule = "adagrad", staticmethod(rules.adagrad)
    _epsilon = Hyperparameter()

    def __init__(
        self,
        learning_rate: Rate,
        epsilon: float = 1e-6,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: GradientClipBase | None = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._options = {"epsilon": epsilon, "initial_accumulator_value": initial_accumulator_value}


class Adadelta(Optimizer):
    """Steps by the ratio of two running roots of mean squares.

    Differs: a rate that is given is honoured. Paddle 2.4 takes any rate as 1, which as 2.4 is the default.
    """

    type, _rule = "adadelta", staticmethod(rules.adadelta)
    _rho, _epsilon = Hyperparameter(), Hyperparameter()

    def __init__(
        self,
        learning_rate: Rate = _DEFAULT_RATE,
        epsilon: float = 1e-6,
        rho: float = 0.95,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: GradientClipBase | None = None,
        name: str | None = None,
    ) -> None:
        rate = (
            1.0
            if learning_rate is _DEFAULT_RATE and not settings.current().release.adadelta_has_rate
            else learning_rate
        )
        super().__init__(rate, parameters, weight_decay, grad_clip, name)
        self._options = {"epsilon": epsilon, "rho": rho}


class RMSProp(Optimizer):
    """Divides by the root of the running mean of the squared gradients."""

    type, _rule = "rmsprop", staticmethod(rules.rmsprop)
    _rho, _epsilon, _momentum = Hyperparameter(), Hyperparameter(), Hyperparameter()

    def __init__(
        self,
        learning_rate: Rate,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: GradientClipBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._options = {"rho": rho, "epsilon": epsilon, "momentum": momentum, "centered": centered}


class _WithMoments(Optimizer):
    _beta1, _beta2, _epsilon = Hyperparameter(), Hyperparameter(), Hyperparameter()
    _moment1_acc_str, _moment2_acc_str = "moment1", "moment2"
    _beta1_pow_acc_str, _beta2_pow_acc_str = "beta1_pow_acc", "beta2_pow_acc"


class Adam(_WithMoments):
    """Adds `epsilon` after the correction of the bias."""

    type, _rule = "adam", staticmethod(rules.adam)
    _lazy_mode = Hyperparameter()

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: rules.Beta = 0.9,
        beta2: rules.Beta = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: GradientClipBase | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._options = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon, "lazy_mode": lazy_mode}
        self._multi_precision = multi_precision
        _check_fractions(beta1=beta1, beta2=beta2)


class AdamW(_WithMoments):
    """Adam, after p *= 1 - rate * weight_decay. `lr_ratio` gives a parameter's share of the rate."""

    type, _rule = "adamw", staticmethod(rules.adam)
    _lazy_mode = Hyperparameter()

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: rules.Beta = 0.9,
        beta2: rules.Beta = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: float = 0.01,
        lr_ratio: Callable[[Variable], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: GradientClipBase | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, None, grad_clip, name)
        self._options = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon, "lazy_mode": lazy_mode}
        self._multi_precision = multi_precision
        _check_fractions(beta1=beta1, beta2=beta2)
        if not isinstance(weight_decay, numbers.Real):
            raise ArgumentTypeError(f"AdamW's weight_decay must be a number, but got {weight_decay!r}")
        self._weight_decay: float = weight_decay
        self._params_name: set[str] = set()  # for subclasses, which list there the parameters that they decay
        self._lr_ratio: Callable[[Variable], float] | None = lr_ratio
        self._apply_decay_param_fun: Callable[[str], bool] | None = apply_decay_param_fun

    def _group_decay(self, group: Group) -> None:
        """The operator applies it."""

    def _own_attrs(self, param: Variable) -> Attrs:
        group = self._group_of(param)
        return {
            "coeff": self._weight_decay if group.get("weight_decay") is None else group["weight_decay"],
            "with_decay": self._apply_decay_param_fun is None or bool(self._apply_decay_param_fun(param.name)),
            "lr_ratio": 1.0 if self._lr_ratio is None else self._lr_ratio(param),
        }


class Adamax(Optimizer):
    """Adam, with the largest recent gradient for its second moment."""

    type, _rule = "adamax", staticmethod(rules.adamax)
    _beta1, _beta2, _epsilon = Hyperparameter(), Hyperparameter(), Hyperparameter()

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: rules.Beta = 0.9,
        beta2: rules.Beta = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: GradientClipBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._options = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon}
        _check_fractions(beta1=beta1, beta2=beta2)

    _finish_update = rules.advance_beta1_powers


class Lamb(_WithMoments):
    """Adam's step, scaled for each parameter to that parameter's norm."""

    type, _rule = "lamb", staticmethod(rules.lamb)
    _lamb_weight_decay = Hyperparameter()

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        lamb_weight_decay: float = 0.01,
        beta1: rules.Beta = 0.9,
        beta2: rules.Beta = 0.999,
        epsilon: float = 1e-6,
        parameters: Parameters = None,
        grad_clip: GradientClipBase | None = None,
        exclude_from_weight_decay_fn: Callable[[Variable], bool] | None = None,
        multi_precision: bool = False,
        name: str | None = None,
        always_adapt: bool = False,
    ) -> None:
        if isinstance(name, bool):  # 2.6 has the last two the other way round
            always_adapt, name = name, None
        super().__init__(learning_rate, parameters, None, grad_clip, name)
        self.always_adapt = always_adapt
        self._options = {"lamb_weight_decay": lamb_weight_decay, "beta1": beta1, "beta2": beta2, "epsilon": epsilon}
        self._multi_precision = multi_precision
        self._exclude_from_weight_decay_fn = exclude_from_weight_decay_fn

    def _own_attrs(self, param: Variable) -> Attrs:
        group = self._group_of(param)
        excludes = group.get("exclude_from_weight_decay_fn", self._exclude_from_weight_decay_fn)
        attrs: dict[str, object] = {"always_adapt": True} if self.always_adapt else {}
        return attrs | {"weight_decay": 0.0} if excludes and excludes(param) else attrs
