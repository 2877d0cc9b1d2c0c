"""Costs that score only a few of many classes for each row."""

from collections.abc import Callable, Sequence
from typing import Any

from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import Cost, Draft, LayerOutput, layers_in, one_layer
from oarlock.paddle.v2._lowering import variable_of
from oarlock.paddle.v2._signal import Signal, reshaped
from oarlock.paddle.v2.layer._arguments import positive

__all__ = ["hsigmoid"]


def _scorer(
    draft: Draft, inputs: list[LayerOutput], rows: int, param_attr: Any, bias_attr: Any
) -> Callable[[Sequence[Signal]], tuple[Variable, Variable, Variable | None]]:
    """Declares the parameters. The function gives the inputs side by side, the weights likewise, and the bias."""
    attrs = param_attr if isinstance(param_attr, (list, tuple)) else [param_attr] * len(inputs)
    if len(attrs) != len(inputs):
        raise ArgumentError(f"there are {len(inputs)} inputs, but param_attr is a list of {len(attrs)}")
    weights = [draft.weight(at, attr, [rows, each.size]) for at, (each, attr) in enumerate(zip(inputs, attrs))]
    bias = draft.bias(bias_attr, on=True, dims=[1, rows], added=False)

    def operands(signals: Sequence[Signal]) -> tuple[Variable, Variable, Variable | None]:
        x, matrix = _joined([each.rows for each in signals]), _joined(list(map(variable_of, weights)))
        return x, matrix, reshaped(variable_of(bias), rows, 1) if bias else None

    return operands


def _joined(parts: list[Variable]) -> Variable:
    return parts[0] if len(parts) == 1 else call("concat", {"X": parts}, {"axis": 1})


def hsigmoid(
    input: Any,
    label: LayerOutput,
    num_classes: int | None = None,
    name: str | None = None,
    bias_attr: Any = None,
    param_attr: Any = None,
    layer_attr: Any = None,
) -> LayerOutput:
    """The classes are the leaves of a balanced tree, and the cost is that of the turns on the way to the label."""
    inputs, name = layers_in(input), name_for(name, "hsigmoid")
    classes = one_layer(label).size if num_classes is None else positive("num_classes", num_classes)
    if classes <= 2:
        raise ArgumentError(f"hsigmoid needs more than 2 classes, but got {classes}")
    draft = Draft("hsigmoid", name, [*inputs, label], 1, layer_attr=layer_attr)
    operands = _scorer(draft, inputs, classes - 1, param_attr, bias_attr)

    def formula(*signals: Signal) -> Variable:
        x, matrix, bias = operands(signals[:-1])
        slots = {"X": x, "W": matrix, "Label": signals[-1].labels, "Bias": bias}
        return call("hierarchical_sigmoid", slots, {"num_classes": classes})[0]

    return draft.computed_by(formula, Cost())
