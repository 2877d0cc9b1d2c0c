"""A cost's weight for each row."""

from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._signal import Signal


def weighted(cost: Variable, weight: Signal | None = None) -> Variable:
    """No gradient goes to the weight."""
    if weight is None:
        return cost
    factor = call("assign", {"X": weight.rows})
    factor.stop_gradient = True
    return call("elementwise_mul", {"X": cost, "Y": factor})
