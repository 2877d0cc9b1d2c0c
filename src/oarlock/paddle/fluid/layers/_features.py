"""Features that are worked out from a row's position, or from its counts of shows and clicks."""

from oarlock.frontend.layers.common import apply
from oarlock.ir.variable import Variable

__all__ = ["add_position_encoding", "continuous_value_model"]


def add_position_encoding(input: Variable, alpha: float, beta: float, name: str | None = None) -> Variable:
    """alpha * input + beta * the sinusoids of each step, for [batch, steps, size] or for sequences."""
    return apply("add_position_encoding", {"X": input}, {"alpha": alpha, "beta": beta}, name)


def continuous_value_model(input: Variable, cvm: Variable, use_cvm: bool = True) -> Variable:
    """The first two columns, shows and clicks, become log(shows + 1) and log(clicks + 1) less that, or are dropped.

    As in Paddle, those columns get `cvm` itself in place of a gradient.
    """
    return apply("cvm", {"X": input, "CVM": cvm}, {"use_cvm": use_cvm})
