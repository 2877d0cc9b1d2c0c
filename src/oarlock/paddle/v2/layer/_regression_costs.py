"""Costs of numbers. Each sums over its columns, and no gradient goes to a label."""

from typing import Any

from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._arguments import real
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerOutput, one_layer
from oarlock.paddle.v2._signal import Signal
from oarlock.paddle.v2.layer._row_costs import row_cost, row_sums

__all__ = ["huber_regression_cost", "mse_cost", "regression_cost", "smooth_l1_cost", "square_error_cost", "sum_cost"]


def _require_comparable(name: str, input: Any, label: Any) -> None:
    """Where v2 built the layer regardless and refused only to run it, this is left to the formula."""
    if one_layer(input).size != one_layer(label).size:
        raise ArgumentError(f"'{name}' compares {input.size} numbers with a label of {label.size}")


def _target(y: Signal) -> Variable:
    if y.rows.stop_gradient:
        return y.rows
    fixed = call("assign", {"X": y.rows})
    fixed.stop_gradient = True
    return fixed


def square_error_cost(
    input: LayerOutput,
    label: LayerOutput,
    weight: LayerOutput | None = None,
    name: str | None = None,
    coeff: float = 1.0,
    layer_attr: Any = None,
) -> LayerOutput:
    name = name_for(name, "square_error_cost")

    def formula(x: Signal, y: Signal) -> Variable:
        _require_comparable(name, input, label)
        return row_sums(call("square", {"X": call("elementwise_sub", {"X": x.rows, "Y": _target(y)})}))

    return row_cost("square_error", name, [input, label], formula, layer_attr, coeff, weight)


mse_cost = regression_cost = square_error_cost


def smooth_l1_cost(
    input: LayerOutput, label: LayerOutput, name: str | None = None, coeff: float = 1.0, layer_attr: Any = None
) -> LayerOutput:
    def formula(x: Signal, y: Signal) -> Variable:
        return call("smooth_l1_loss", {"X": x.rows, "Y": _target(y)})[1]

    name = name_for(name, "smooth_l1_cost")
    _require_comparable(name, input, label)
    return row_cost("smooth_l1", name, [input, label], formula, layer_attr, coeff)


def huber_regression_cost(
    input: LayerOutput,
    label: LayerOutput,
    name: str | None = None,
    delta: float = 1.0,
    coeff: float = 1.0,
    layer_attr: Any = None,
) -> LayerOutput:
    if real("delta", delta) <= 0:
        raise ArgumentError(f"delta must be positive, but got {delta}")
    name = name_for(name, "huber_regression_cost")

    def formula(x: Signal, y: Signal) -> Variable:
        _require_comparable(name, input, label)
        return row_sums(call("huber_loss", {"X": x.rows, "Y": _target(y)}, {"delta": float(delta)})[1])

    return row_cost("huber_regression", name, [input, label], formula, layer_attr, coeff)


def sum_cost(input: LayerOutput, name: str | None = None, layer_attr: Any = None) -> LayerOutput:
    return row_cost("sum_cost", name_for(name, "sum_cost"), [input], lambda x: row_sums(x.rows), layer_attr)
