"""Costs with one value for each row."""

from collections.abc import Callable
from typing import Any

from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import Cost, Draft, LayerOutput, one_layer
from oarlock.paddle.v2._signal import Signal
from oarlock.paddle.v2.evaluator import classification_error

__all__ = ["classification_cost", "cross_entropy_cost", "mse_cost", "regression_cost", "square_error_cost", "sum_cost"]


def _row_cost(
    kind: str,
    name: str,
    inputs: list[Any],
    weight: Any,
    coeff: float,
    layer_attr: Any,
    formula: Callable[..., Variable],
) -> LayerOutput:
    if weight is not None and one_layer(weight).size != 1:
        raise ArgumentError(f"the weight of '{name}' must have size 1, but has {weight.size}")

    def weighted(*signals: Signal) -> Variable:
        cost = formula(*signals[: len(inputs)])
        return cost if weight is None else call("elementwise_mul", {"X": cost, "Y": signals[-1].rows})

    parents = inputs if weight is None else [*inputs, weight]
    return Draft(kind, name, parents, 1, layer_attr=layer_attr).computed_by(weighted, Cost(before=coeff))


def _row_sums(x: Variable) -> Variable:
    return call("reduce_sum", {"X": x}, {"dim": [1], "keep_dim": True})


def square_error_cost(
    input: LayerOutput,
    label: LayerOutput,
    weight: LayerOutput | None = None,
    name: str | None = None,
    coeff: float = 1.0,
    layer_attr: Any = None,
) -> LayerOutput:
    def formula(x: Signal, y: Signal) -> Variable:
        return _row_sums(call("square", {"X": call("elementwise_sub", {"X": x.rows, "Y": y.rows})}))

    name = name_for(name, "square_error_cost")
    if one_layer(input).size != one_layer(label).size:
        raise ArgumentError(f"'{name}' compares {input.size} numbers with a label of {label.size}")
    return _row_cost("square_error", name, [input, label], weight, coeff, layer_attr, formula)


mse_cost = regression_cost = square_error_cost


def _cross_entropy(x: Signal, y: Signal) -> Variable:
    return call("cross_entropy2", {"X": x.rows, "Label": y.labels})[0]


def classification_cost(
    input: LayerOutput,
    label: LayerOutput,
    weight: LayerOutput | None = None,
    name: str | None = None,
    evaluator: Any = classification_error,
    layer_attr: Any = None,
    coeff: float = 1.0,
) -> LayerOutput:
    if getattr(one_layer(input).activation, "name", "") != "softmax":
        raise ArgumentError(f"classification_cost needs an input with Softmax, but '{input.name}' has none")
    kind = "multi-class-cross-entropy"
    cost = _row_cost(kind, name_for(name, "cost"), [input, label], weight, coeff, layer_attr, _cross_entropy)
    for each in evaluator if isinstance(evaluator, (list, tuple)) else [evaluator]:
        each(input=input, label=label, weight=weight, name=f"{each.__name__}_evaluator")
    return cost


def cross_entropy_cost(
    input: LayerOutput,
    label: LayerOutput,
    name: str | None = None,
    coeff: float = 1.0,
    weight: LayerOutput | None = None,
    layer_attr: Any = None,
) -> LayerOutput:
    kind, name = "multi-class-cross-entropy", name_for(name, "cross_entropy")
    return _row_cost(kind, name, [input, label], weight, coeff, layer_attr, _cross_entropy)


def sum_cost(input: LayerOutput, name: str | None = None, layer_attr: Any = None) -> LayerOutput:
    return _row_cost("sum_cost", name_for(name, "sum_cost"), [input], None, 1, layer_attr, lambda x: _row_sums(x.rows))
