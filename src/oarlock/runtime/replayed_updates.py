"""Optimizers for a trace. Their own kernels read the learning rate into Python, where a replay could not follow it."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from oarlock.kernels.assembler import Unsuitable


def _sgd(param: Tensor, grad: Tensor, rate: Tensor) -> tuple[Tensor, ...]:
    return (param.addcmul_(-rate, grad),)


def _momentum(
    param: Tensor, grad: Tensor, velocity: Tensor, rate: Tensor, *, mu: float, use_nesterov: bool
) -> tuple[Tensor, ...]:
    velocity.mul_(mu).add_(grad)
    return param.addcmul_(-rate, grad.add(velocity, alpha=mu) if use_nesterov else velocity), velocity


def _adagrad(param: Tensor, grad: Tensor, square: Tensor, rate: Tensor, *, epsilon: float) -> tuple[Tensor, ...]:
    return param.addcmul_(-rate, grad / (square.addcmul_(grad, grad).sqrt() + epsilon)), square


def _adam(
    param: Tensor,
    grad: Tensor,
    rate: Tensor,
    mean: Tensor,
    square: Tensor,
    power1: Tensor,
    power2: Tensor,
    *,
    beta1: float,
    beta2: float,
    epsilon: float,
    epsilon_after_correction: bool,
    **_for_sparse_gradients: Any,
) -> tuple[Tensor, ...]:
    mean.add_(grad - mean, alpha=1 - beta1)
    square.mul_(beta2).addcmul_(grad, grad, value=1 - beta2)
    correction = (1 - power2).sqrt()
    floor = correction * epsilon if epsilon_after_correction else epsilon
    param.addcmul_(rate * correction / (power1 - 1), mean / (square.sqrt() + floor))
    return param, mean, square, power1.mul_(beta1), power2.mul_(beta2)


def _batched(update: Callable[..., tuple[Tensor, ...]], numbers: tuple[int, ...]) -> Callable[..., Any]:
    """The inputs at these positions are single numbers, and the others are like the parameter."""

    def kernel(*columns: list[Tensor], **attrs: Any) -> Any:
        for row in zip(*columns):
            if any(each.shape != ((1,) if at in numbers else row[0].shape) for at, each in enumerate(row)):
                raise Unsuitable("an optimizer's inputs do not agree in shape")
        results = list(zip(*(update(*row, **attrs) for row in zip(*columns))))
        return results if len(results) > 1 else results[0]

    return kernel


UPDATES = {
    "sgd_batched": _batched(_sgd, (2,)),
    "momentum_batched": _batched(_momentum, (3,)),
    "adagrad_batched": _batched(_adagrad, (3,)),
    "adam_batched": _batched(_adam, (2, 5, 6)),
}
