"""The attributes and accumulators of the update operators that both fluid's and Paddle 2's optimizers use."""

from collections.abc import Sequence
from typing import NamedTuple

from oarlock.frontend.optim.base import Accumulator, Optimizer
from oarlock.frontend.optim.clipping import Pairs
from oarlock.ir.block import Block
from oarlock.ir.variable import Variable

Beta = float | Variable


class Rule(NamedTuple):
    attrs: dict[str, object]
    state: Sequence[Accumulator]


def sgd() -> Rule:
    return Rule({}, ())


def momentum(momentum: float, use_nesterov: bool) -> Rule:
    return Rule({"mu": momentum, "use_nesterov": use_nesterov}, [Accumulator("Velocity", "velocity")])


def adagrad(epsilon: float, initial_accumulator_value: float) -> Rule:
    return Rule({"epsilon": epsilon}, [Accumulator("Moment", "moment", initial_accumulator_value)])


def adadelta(epsilon: float, rho: float) -> Rule:
    state = [Accumulator("AvgSquaredGrad", "_avg_squared_grad"), Accumulator("AvgSquaredUpdate", "_avg_squared_update")]
    return Rule({"epsilon": epsilon, "rho": rho}, state)


def rmsprop(rho: float, epsilon: float, momentum: float, centered: bool) -> Rule:
    state = [
        Accumulator("Moment", "momentum"),
        Accumulator("MeanSquare", "mean_square"),
        Accumulator("MeanGrad", "mean_grad"),
    ]
    return Rule({"decay": rho, "epsilon": epsilon, "momentum": momentum, "centered": centered}, state)


def adam(beta1: Beta, beta2: Beta, epsilon: float, lazy_mode: bool) -> Rule:
    return Rule({"beta1": beta1, "beta2": beta2, "epsilon": epsilon, "lazy_mode": lazy_mode}, _moments(beta1, beta2))


def lamb(lamb_weight_decay: float, beta1: Beta, beta2: Beta, epsilon: float) -> Rule:
    attrs: dict[str, object] = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon, "weight_decay": lamb_weight_decay}
    return Rule(attrs, _moments(beta1, beta2))


def _moments(beta1: Beta, beta2: Beta) -> list[Accumulator]:
    """If a beta is a tensor, its powers start from the default."""
    return [
        Accumulator("Moment1", "moment1"),
        Accumulator("Moment2", "moment2"),
        Accumulator("Beta1Pow", "beta1_pow_acc", 0.9 if isinstance(beta1, Variable) else beta1, [1]),
        Accumulator("Beta2Pow", "beta2_pow_acc", 0.999 if isinstance(beta2, Variable) else beta2, [1]),
    ]


def adamax(beta1: float, beta2: float, epsilon: float) -> Rule:
    state = [
        Accumulator("Moment", "moment"),
        Accumulator("InfNorm", "inf_norm"),
        Accumulator("Beta1Pow", "beta1_pow_acc", beta1, [1]),
    ]
    return Rule({"beta1": beta1, "beta2": beta2, "epsilon": epsilon}, state)


def advance_beta1_powers(optimizer: Optimizer, block: Block, parameters_and_grads: Pairs) -> None:
    """Adamax's `_finish_update`. Its operator leaves the powers as they are."""
    for param, _ in parameters_and_grads:
        power = optimizer._get_accumulator("beta1_pow_acc", param)
        optimizer.helper.call("scale", {"X": power}, {"scale": optimizer._attrs["beta1"]}, Out=power)
