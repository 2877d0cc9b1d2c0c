"""Classification and regression costs. A regression cost sums over columns, and sends no gradient to its label."""

from collections.abc import Callable

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.aliases import OneOrMany
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._arguments import one_column, real
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import Cost, LayerBuilder, LayerOutput, as_layer, is_list
from oarlock.paddle.v2._layer_value import LayerValue
from oarlock.paddle.v2._lowering import current, total
from oarlock.paddle.v2.attr import ExtraAttr
from oarlock.paddle.v2.evaluator import auc, classification_error, precision_recall

__all__ = [
    "classification_cost", "cross_entropy_cost", "cross_entropy_with_selfnorm_cost", "huber_classification_cost",
    "huber_regression_cost", "mse_cost", "multi_binary_label_cross_entropy_cost", "regression_cost", "smooth_l1_cost",
    "square_error_cost", "sum_cost",
]  # fmt: skip


def row_cost(
    kind: str,
    name: str,
    inputs: list[LayerOutput],
    forward: Callable[..., Variable],
    layer_attr: ExtraAttr | None,
    coeff: float = 1.0,
    weight: LayerOutput | None = None,
) -> LayerOutput:
    """Makes a cost layer from a function that gives each row's cost, optionally scaled by the layer `weight`."""

    def with_weight(*values: LayerValue) -> Variable:
        return weighted(forward(*values[: len(inputs)]), *values[len(inputs) :])

    parents = inputs if weight is None else [*inputs, one_column("weight", weight)]
    builder = LayerBuilder(kind, name, parents, 1, layer_attr=layer_attr)
    return builder.finish(with_weight, Cost(coeff=real("coeff", coeff)))


def weighted(cost: Variable, weight: LayerValue | None = None) -> Variable:
    return cost if weight is None else call("v2_weigh", {"X": cost, "Weight": weight.rows})


def row_sums(x: Variable) -> Variable:
    return x if x.shape[1] == 1 else call("reduce_sum", {"X": x}, {"dim": [1], "keep_dim": True})


def as_numbers(x: Variable) -> Variable:
    return call("cast", {"X": x}, {"in_dtype": x.dtype, "out_dtype": current().dtype})


_CROSS_ENTROPY = "multi-class-cross-entropy"


def _cross_entropy(x: LayerValue, y: LayerValue) -> Variable:
    return call("cross_entropy2", {"X": x.rows, "Label": y.labels})[0]


def classification_cost(
    input: LayerOutput,
    label: LayerOutput,
    weight: LayerOutput | None = None,
    name: str | None = None,
    evaluator: OneOrMany[Callable[..., None]] = classification_error,
    layer_attr: ExtraAttr | None = None,
    coeff: float = 1.0,
) -> LayerOutput:
    """The cross-entropy of a Softmax layer against integer labels. It also adds `evaluator` to the network."""
    if getattr(as_layer(input).activation, "name", "") != "softmax":
        raise ArgumentError(f"classification_cost needs an input with Softmax, but '{input.name}' has none")
    evaluators = evaluator if is_list(evaluator) else [evaluator]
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
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """The cross-entropy -log p[label], where the input holds probabilities."""
    name = name_for(name, "cross_entropy")
    return row_cost(_CROSS_ENTROPY, name, [input, label], _cross_entropy, layer_attr, coeff, weight)


def cross_entropy_with_selfnorm_cost(
    input: LayerOutput,
    label: LayerOutput,
    name: str | None = None,
    coeff: float = 1.0,
    softmax_selfnorm_alpha: float = 0.1,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """Self-normalizing cross-entropy: -log(p[label] / Z) + alpha * log(Z)^2, where Z sums the positive scores p."""
    alpha = real("softmax_selfnorm_alpha", softmax_selfnorm_alpha)

    def forward(x: LayerValue, y: LayerValue) -> Variable:
        log_sum = call("log", {"X": row_sums(x.rows)})
        return total([_cross_entropy(x, y), log_sum, _scaled(call("square", {"X": log_sum}), alpha)])

    kind, name = "multi_class_cross_entropy_with_selfnorm", name_for(name, "cross_entropy_with_selfnorm")
    cost = row_cost(kind, name, [input, label], forward, layer_attr, coeff)
    cost.recorded_size = 0
    return cost


def multi_binary_label_cross_entropy_cost(
    input: LayerOutput,
    label: LayerOutput,
    name: str | None = None,
    coeff: float = 1.0,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """Binary cross-entropy summed over classes, where each input column is one class's probability.

    The label is an id, a sparse list of classes, or a dense row that is above 0.5 for the true classes.
    """

    def forward(x: LayerValue, y: LayerValue) -> Variable:
        if y.ids is not None:
            targets = call("one_hot", {"X": y.ids}, {"depth": input.size, "dtype": current().dtype})
        elif label.size != input.size:
            raise ArgumentError(f"it compares {input.size} probabilities with a label of {label.size}")
        else:
            targets = y.multi_hot if y.sparse else y.rows
        half = call("fill_constant", {}, {"shape": [1], "dtype": current().dtype, "value": 0.5})
        absent = as_numbers(call("less_equal", {"X": targets, "Y": half}))
        # This is p or 1 - p. Multiplying a logarithm by the label would give NaN for a certain answer.
        chances = call("abs", {"X": call("elementwise_sub", {"X": x.rows, "Y": absent})})
        return _scaled(row_sums(call("log", {"X": chances})), -1.0)

    kind = "multi_binary_label_cross_entropy"
    return row_cost(kind, name_for(name, kind), [input, label], forward, layer_attr, coeff)


def huber_classification_cost(
    input: LayerOutput,
    label: LayerOutput,
    name: str | None = None,
    coeff: float = 1.0,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """The modified Huber loss. With m = input * (2 * label - 1): -4m below -1, (1 - m)^2 up to 1, and then 0."""

    def forward(x: LayerValue, y: LayerValue) -> Variable:
        return call("modified_huber_loss", {"X": x.rows, "Y": as_numbers(y.labels)})[1]

    inputs, name = [one_column("input", input), label], name_for(name, "huber_classification_cost")
    return row_cost("huber_classification", name, inputs, forward, layer_attr, coeff)


def _scaled(x: Variable, factor: float) -> Variable:
    return call("scale", {"X": x}, {"scale": factor})


def _require_comparable(name: str, input: LayerOutput, label: LayerOutput) -> None:
    """Checks that the sizes match. Costs that v2 checked only at run time call this from their forward function."""
    if as_layer(input).size != as_layer(label).size:
        raise ArgumentError(f"'{name}' compares {input.size} numbers with a label of {label.size}")


def _target(y: LayerValue) -> Variable:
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
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """The sum of squared differences."""
    name = name_for(name, "square_error_cost")

    def forward(x: LayerValue, y: LayerValue) -> Variable:
        _require_comparable(name, input, label)
        return row_sums(call("square", {"X": call("elementwise_sub", {"X": x.rows, "Y": _target(y)})}))

    return row_cost("square_error", name, [input, label], forward, layer_attr, coeff, weight)


mse_cost = regression_cost = square_error_cost


def smooth_l1_cost(
    input: LayerOutput,
    label: LayerOutput,
    name: str | None = None,
    coeff: float = 1.0,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """The smooth L1 loss: d^2 / 2 where the difference d is within 1 of zero, and |d| - 1/2 elsewhere."""

    def forward(x: LayerValue, y: LayerValue) -> Variable:
        return call("smooth_l1_loss", {"X": x.rows, "Y": _target(y)})[1]

    name = name_for(name, "smooth_l1_cost")
    _require_comparable(name, input, label)
    return row_cost("smooth_l1", name, [input, label], forward, layer_attr, coeff)


def huber_regression_cost(
    input: LayerOutput,
    label: LayerOutput,
    name: str | None = None,
    delta: float = 1.0,
    coeff: float = 1.0,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """The Huber loss: quadratic for differences up to `delta`, and linear beyond."""
    if real("delta", delta) <= 0:
        raise ArgumentError(f"delta must be positive, but got {delta}")
    name = name_for(name, "huber_regression_cost")

    def forward(x: LayerValue, y: LayerValue) -> Variable:
        _require_comparable(name, input, label)
        return row_sums(call("huber_loss", {"X": x.rows, "Y": _target(y)}, {"delta": float(delta)})[1])

    return row_cost("huber_regression", name, [input, label], forward, layer_attr, coeff)


def sum_cost(input: LayerOutput, name: str | None = None, layer_attr: ExtraAttr | None = None) -> LayerOutput:
    """Uses the sum of each input row as a cost."""
    return row_cost("sum_cost", name_for(name, "sum_cost"), [input], lambda x: row_sums(x.rows), layer_attr)
