"""Weight decay, as a term added to a parameter's gradient."""

from collections.abc import Iterable
from typing import Any

from oarlock.ir.block import Block
from oarlock.ir.dispatch import call
from oarlock.ir.name_scope import name_scope
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable


class WeightDecayRegularizer:
    def __call__(self, param: Variable, grad: Variable, block: Block) -> Variable:
        """The term to add to the gradient."""
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class _ScaledDecay(WeightDecayRegularizer):
    def __init__(self, regularization_coeff: float = 0.0) -> None:
        self._regularization_coeff = regularization_coeff

    def _scaled(self, x: Variable) -> Variable:
        return call("scale", {"X": x}, {"scale": self._regularization_coeff}, key="_generated_var", beside=x)

    def __str__(self) -> str:
        return f"{type(self).__name__.removesuffix('Regularizer')}, regularization_coeff={self._regularization_coeff:f}"


class L2DecayRegularizer(_ScaledDecay):
    """Adds coeff * parameter."""

    def __call__(self, param: Variable, grad: Variable, block: Block) -> Variable:
        return self._scaled(param)


class L1DecayRegularizer(_ScaledDecay):
    """Adds coeff * sign(parameter)."""

    def __call__(self, param: Variable, grad: Variable, block: Block) -> Variable:
        return self._scaled(call("sign", {"X": param}, key="_generated_var", beside=param))


def append_regularization_ops(
    parameters_and_grads: Iterable[tuple[Any, Any]], regularization: WeightDecayRegularizer | None = None
) -> list[tuple[Any, Any]]:
    """A parameter's own regularizer takes the place of the one given here."""
    pairs = []
    with name_scope("regularization"):
        for param, grad in parameters_and_grads:
            regularizer = getattr(param, "regularizer", None) or regularization
            if grad is not None and regularizer is not None:
                with param.block.program._optimized_guard([param, grad]):
                    terms = [grad, regularizer(param, grad, grad.block)]
                    # The sum takes the gradient's name, unless it is of another kind.
                    out = None if grad.type == VarType.SELECTED_ROWS else grad
                    grad = call("sum", {"X": terms}, out={"Out": out}, key=f"{grad.name}@NEWGRAD", beside=grad)
            pairs.append((param, grad))
    return pairs


L1Decay = L1DecayRegularizer
L2Decay = L2DecayRegularizer
