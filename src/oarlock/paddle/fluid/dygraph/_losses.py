"""Losses as layers. `reduction` is "mean", "sum" or "none"."""

from oarlock.frontend.layers.common import choice
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid import layers
from oarlock.paddle.fluid.dygraph._built_in import BuiltIn, constructor

__all__ = ["BCELoss", "L1Loss", "MSELoss", "NLLLoss"]


class _Loss(BuiltIn):
    @constructor(None)
    def __init__(self, reduction: str = "mean") -> None:
        self._keep_reduction(reduction)

    def _keep_reduction(self, reduction: str) -> None:
        self.reduction = choice("reduction", reduction, "mean", "sum", "none")

    def _reduced(self, losses: Variable) -> Variable:
        if self.reduction == "none":
            return losses
        return layers.reduce_sum(losses) if self.reduction == "sum" else layers.reduce_mean(losses)


class MSELoss(_Loss):
    """The squared error, (input - label)²."""

    def forward(self, input: Variable, label: Variable) -> Variable:
        return self._reduced(layers.square(layers.elementwise_sub(input, label)))


class L1Loss(_Loss):
    """The absolute error, |input - label|."""

    def forward(self, input: Variable, label: Variable) -> Variable:
        return self._reduced(layers.elementwise_sub(input, label, act="abs"))


class BCELoss(_Loss):
    """Binary cross entropy: -weight * (label * log(input) + (1 - label) * log(1 - input))."""

    @constructor(None)
    def __init__(self, weight: Variable | None = None, reduction: str = "mean") -> None:
        self.weight = weight
        self._keep_reduction(reduction)

    def forward(self, input: Variable, label: Variable) -> Variable:
        losses = self._helper.call("bce_loss", {"X": input, "Label": label})
        return self._reduced(losses if self.weight is None else layers.elementwise_mul(losses, self.weight))


class NLLLoss(_Loss):
    """Negative log likelihood: -weight[label] * input[label], for log-probabilities along axis 1.

    The mean divides by the sum of those weights.
    """

    @constructor(None)
    def __init__(self, weight: Variable | None = None, reduction: str = "mean", ignore_index: int = -100) -> None:
        self.weight, self.ignore_index = weight, ignore_index
        self._keep_reduction(reduction)

    def forward(self, input: Variable, label: Variable) -> Variable:
        x = self._helper.one_variable(input)
        sizes = x.spec.shape
        if folded := len(sizes) == 3 or len(sizes) > 4:  # Paddle's operator takes two axes or four
            x, label = layers.reshape(x, [0, 0, 1, -1]), layers.reshape(label, [0, 1, -1])
        attrs = {"reduction": self.reduction, "ignore_index": self.ignore_index}
        losses = self._helper.call("nll_loss", {"X": x, "Label": label, "Weight": self.weight}, attrs)[0]
        return layers.reshape(losses, [0, *input.shape[2:]]) if folded and self.reduction == "none" else losses
