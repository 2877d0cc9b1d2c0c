"""Short names for the operators that layers use most."""

from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable


def binary(name: str, x: Variable, y: Variable) -> Variable:
    return call(f"elementwise_{name}", {"X": x, "Y": y})


def scaled(x: Variable, slope: float, intercept: float = 0.0) -> Variable:
    return x if (slope, intercept) == (1, 0) else call("scale", {"X": x}, {"scale": slope, "bias": intercept})


def row_sums(x: Variable) -> Variable:
    return call("reduce_sum", {"X": x}, {"dim": [1], "keep_dim": True})


def squared(x: Variable) -> Variable:
    return call("square", {"X": x})


def times_transposed(x: Variable, matrix: Variable) -> Variable:
    return call("matmul", {"X": x, "Y": matrix}, {"transpose_Y": True})


def columns(x: Variable, start: int, end: int) -> Variable:
    return call("slice", {"Input": x}, {"axes": [1], "starts": [start], "ends": [end]})


def joined(parts: list[Variable]) -> Variable:
    return parts[0] if len(parts) == 1 else call("concat", {"X": parts}, {"axis": 1})
