"""Short names for the operators that formulas use most."""

from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable


def binary(name: str, x: Variable, y: Variable) -> Variable:
    return call(f"elementwise_{name}", {"X": x, "Y": y})


def scaled(x: Variable, slope: float, intercept: float = 0.0) -> Variable:
    return x if (slope, intercept) == (1, 0) else call("scale", {"X": x}, {"scale": slope, "bias": intercept})


def row_sums(x: Variable) -> Variable:
    return call("reduce_sum", {"X": x}, {"dim": [1], "keep_dim": True})
