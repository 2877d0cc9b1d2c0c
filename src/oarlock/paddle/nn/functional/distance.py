"""Distances between vectors."""

from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.nn._steps import Name, p_norm

__all__ = ["pairwise_distance"]


def pairwise_distance(
    x: Variable, y: Variable, p: float = 2.0, epsilon: float = 1e-6, keepdim: bool = False, name: Name = None
) -> Variable:
    return p_norm(call("elementwise_sub", {"X": x, "Y": y}) + epsilon, p, -1, keepdim)
