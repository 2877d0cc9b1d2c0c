"""Costs that score only a few of many classes for each row."""

import reprlib
from collections.abc import Callable, Sequence

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.sampled_losses import alias_tables
from oarlock.frontend.layers.tensors import assign
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._aliases import BiasAttr, ParamAttrs
from oarlock.paddle.v2._arguments import one_column, positive
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import Cost, LayerBuilder, LayerOutput, Layers, as_layer, as_layers, is_list
from oarlock.paddle.v2._layer_value import LayerValue, reshaped
from oarlock.paddle.v2._lowering import variable_of
from oarlock.paddle.v2.activation import Sigmoid
from oarlock.paddle.v2.attr import ExtraAttr
from oarlock.paddle.v2.layer._costs import weighted
from oarlock.paddle.v2.layer._rowwise import joined

__all__ = ["hsigmoid", "nce"]


def _scorer(
    builder: LayerBuilder, inputs: list[LayerOutput], rows: int, param_attr: ParamAttrs, bias_attr: BiasAttr
) -> Callable[[Sequence[LayerValue]], tuple[Variable, Variable, Variable | None]]:
    """Declares the weights and the bias. The returned function gives the joined inputs, joined weights and bias."""
    attrs = param_attr if is_list(param_attr) else [param_attr] * len(inputs)
    if len(attrs) != len(inputs):
        raise ArgumentError(f"there are {len(inputs)} inputs, but param_attr is a list of {len(attrs)}")
    weights = [builder.weight(at, attr, [rows, each.size]) for at, (each, attr) in enumerate(zip(inputs, attrs))]
    bias = builder.bias(bias_attr, on=True, dims=[1, rows], added=False)

    def operands(values: Sequence[LayerValue]) -> tuple[Variable, Variable, Variable | None]:
        x, matrix = joined([each.rows for each in values]), joined(list(map(variable_of, weights)))
        return x, matrix, reshaped(variable_of(bias), rows, 1) if bias else None

    return operands


def _is_sparse(builder: LayerBuilder) -> bool:
    """Whether the gradient can be sparse, which needs a single weight: concatenating several makes it dense."""
    return [each.config.sparse_update for each in builder.layer.weights.values()] == [True]


def hsigmoid(
    input: Layers,
    label: LayerOutput,
    num_classes: int | None = None,
    name: str | None = None,
    bias_attr: BiasAttr = None,
    param_attr: ParamAttrs = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """Hierarchical sigmoid cost: the logistic losses along the path to the label, in a balanced tree of the classes."""
    inputs, name = as_layers(input), name_for(name, "hsigmoid")
    classes = as_layer(label).size if num_classes is None else positive("num_classes", num_classes)
    if classes <= 2:
        raise ArgumentError(f"hsigmoid needs more than 2 classes, but got {classes}")
    builder = LayerBuilder("hsigmoid", name, [*inputs, label], 1, layer_attr=layer_attr)
    operands = _scorer(builder, inputs, classes - 1, param_attr, bias_attr)

    def forward(*values: LayerValue) -> Variable:
        x, matrix, bias = operands(values[:-1])
        slots = {"X": x, "W": matrix, "Label": values[-1].labels, "Bias": bias}
        return call("hierarchical_sigmoid", slots, {"num_classes": classes, "is_sparse": _is_sparse(builder)})[0]

    return builder.finish(forward, Cost())


def nce(
    input: Layers,
    label: LayerOutput,
    num_classes: int | None = None,
    param_attr: ParamAttrs = None,
    weight: LayerOutput | None = None,
    num_neg_samples: int = 10,
    neg_distribution: Sequence[float] | None = None,
    name: str | None = None,
    bias_attr: BiasAttr = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """Noise-contrastive estimation: the cost of telling the label from randomly drawn classes.

    The label is an id or a sparse set of ids. New classes are drawn at every run, in testing too.

    Differs: The draws are not v2's, and the logits are not clamped to [-40, 13].
    """
    inputs, name, draws = as_layers(input), name_for(name, "nce_layer"), positive("num_neg_samples", num_neg_samples)
    classes = as_layer(label).size if num_classes is None else positive("num_classes", num_classes)
    chances = None if neg_distribution is None else _distribution(neg_distribution, classes)
    parents = [*inputs, label, *([] if weight is None else [one_column("weight", weight)])]
    builder = LayerBuilder("nce", name, parents, 1, Sigmoid(), layer_attr)
    builder.layer.applies_activation = True
    operands = _scorer(builder, inputs, classes, param_attr, bias_attr)

    def forward(*values: LayerValue) -> Variable:
        (x, matrix, bias), (y, *weights) = operands(values[: len(inputs)]), values[len(inputs) :]
        if y.sparse:
            noise = assign(np.full(classes, 1 / classes, "float32") if chances is None else chances.astype("float32"))
            negatives = call("v2_draw_classes", {"X": x, "Chances": noise}, {"count": draws})
            slots = {"X": x, "Label": y.sparse.columns, "Negatives": negatives, "Chances": noise}
            return weighted(call("v2_nce_of_sets", {**slots, "Weight": matrix, "Bias": bias}), *weights)
        tables = {} if chances is None else alias_tables(chances.tolist(), classes)
        slots = {"Input": x, "Label": y.labels, **{slot: assign(each) for slot, each in tables.items()}}
        attrs = {"num_total_classes": classes, "num_neg_samples": draws, "sampler": 2 if tables else 0}
        cost = call("nce", {**slots, "Weight": matrix, "Bias": bias}, {**attrs, "is_sparse": _is_sparse(builder)})[0]
        return weighted(cost, *weights)

    return builder.finish(forward, Cost())


def _distribution(given: Sequence[float], classes: int) -> np.ndarray:
    chances = np.asarray(given)
    if chances.shape != (classes,) or chances.dtype.kind not in "iuf":
        raise ArgumentError(f"neg_distribution must list {classes} numbers, but got {reprlib.repr(given)}")
    if not (chances.min() >= 0 and abs(chances.sum(dtype=np.float64) - 1) < 1e-5):
        raise ArgumentError(f"neg_distribution must hold probabilities that sum to 1, but got {reprlib.repr(given)}")
    return chances
