"""The costs of a classifier."""

from typing import Any

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._arguments import one_column, real
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerOutput, one_layer
from oarlock.paddle.v2._lowering import current, total
from oarlock.paddle.v2._signal import Signal
from oarlock.paddle.v2.evaluator import auc, classification_error, precision_recall
from oarlock.paddle.v2.layer._row_costs import as_numbers, row_cost, row_sums

__all__ = [
    "classification_cost",
    "cross_entropy_cost",
    "cross_entropy_with_selfnorm_cost",
    "huber_classification_cost",
    "multi_binary_label_cross_entropy_cost",
]

_CROSS_ENTROPY = "multi-class-cross-entropy"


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
    evaluators = evaluator if isinstance(evaluator, (list, tuple)) else [evaluator]
    if not all(each in (auc, classification_error, precision_recall) for each in evaluators):
        raise ArgumentTypeError(f"evaluator must be classification_error, auc or precision_recall, not {evaluator!r}")
    cost = row_cost(_CROSS_ENTROPY, name_for(name, "cost"), [input, label], _cross_entropy, layer_attr, coeff, weight)
    for each in evaluators:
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
    """-log p[label], of probabilities."""
    name = name_for(name, "cross_entropy")
    return row_cost(_CROSS_ENTROPY, name, [input, label], _cross_entropy, layer_attr, coeff, weight)


def cross_entropy_with_selfnorm_cost(
    input: LayerOutput,
    label: LayerOutput,
    name: str | None = None,
    coeff: float = 1.0,
    softmax_selfnorm_alpha: float = 0.1,
    layer_attr: Any = None,
) -> LayerOutput:
    """-log(p[label] / Z) + alpha * log(Z)^2, of positive scores whose sum is Z."""
    alpha = real("softmax_selfnorm_alpha", softmax_selfnorm_alpha)

    def formula(x: Signal, y: Signal) -> Variable:
        log_sum = call("log", {"X": row_sums(x.rows)})
        return total([_cross_entropy(x, y), log_sum, _scaled(call("square", {"X": log_sum}), alpha)])

    kind, name = "multi_class_cross_entropy_with_selfnorm", name_for(name, "cross_entropy_with_selfnorm")
    cost = row_cost(kind, name, [input, label], formula, layer_attr, coeff)
    cost.recorded_size = 0
    return cost


def multi_binary_label_cross_entropy_cost(
    input: LayerOutput, label: LayerOutput, name: str | None = None, coeff: float = 1.0, layer_attr: Any = None
) -> LayerOutput:
    """Each column is the probability of its own class. A label is an id, lists classes, or is above 0.5 at them."""

    def formula(x: Signal, y: Signal) -> Variable:
        if y.ids is not None:
            targets = call("one_hot", {"X": y.ids}, {"depth": input.size, "dtype": current().dtype})
        elif label.size != input.size:
            raise ArgumentError(f"it compares {input.size} probabilities with a label of {label.size}")
        else:
            targets = y.listed if y.sparse else y.rows
        half = call("fill_constant", {}, {"shape": [1], "dtype": current().dtype, "value": 0.5})
        absent = as_numbers(call("less_equal", {"X": targets, "Y": half}))
        # This is p or 1 - p. Multiplying a logarithm by the label would give NaN for a certain answer.
        chances = call("abs", {"X": call("elementwise_sub", {"X": x.rows, "Y": absent})})
        return _scaled(row_sums(call("log", {"X": chances})), -1.0)

    kind = "multi_binary_label_cross_entropy"
    return row_cost(kind, name_for(name, kind), [input, label], formula, layer_attr, coeff)


def huber_classification_cost(
    input: LayerOutput, label: LayerOutput, name: str | None = None, coeff: float = 1.0, layer_attr: Any = None
) -> LayerOutput:
    """With m = input * (2 * label - 1), it is -4m below -1, then (1 - m)^2, and 0 from 1."""

    def formula(x: Signal, y: Signal) -> Variable:
        return call("modified_huber_loss", {"X": x.rows, "Y": as_numbers(y.labels)})[1]

    inputs, name = [one_column("input", input), label], name_for(name, "huber_classification_cost")
    return row_cost("huber_classification", name, inputs, formula, layer_attr, coeff)


def _scaled(x: Variable, factor: float) -> Variable:
    return call("scale", {"X": x}, {"scale": factor})
