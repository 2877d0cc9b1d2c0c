"""The running sums from which the errors of a click-through model are worked out."""

from oarlock.errors import ArgumentError
from oarlock.frontend import layers
from oarlock.frontend.layers.tensors import running_total
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir.variable import Variable


def ctr_metric_bundle(input: Variable, label: Variable, ins_tag_weight: Variable | None = None) -> tuple[Variable, ...]:
    """Keeps running totals of the squared errors, absolute errors, predictions, their sigmoids, labels and examples.

    The first `ins_tag_weight` weights a batch's sigmoids and examples.
    """
    helper = LayerHelper("ctr_metric_bundle")
    input, label = helper.variables([input, label])
    if input.shape != label.shape:
        raise ArgumentError(f"the predictions are {input.spec}, but the labels are {label.spec}")
    absolute, squared, predicted, sigmoids, clicks, examples = (
        running_total(helper, shape, "float32") for shape in ([1], [1], [1], [1, 1], [1], [1, 1])
    )
    weight = 1.0 if ins_tag_weight is None else layers.reshape(ins_tag_weight, [-1])[:1]
    error = input - label
    ones = layers.fill_constant_batch_size_like(label, [-1, 1], "float32", 1.0)
    totals = (squared, absolute, predicted, sigmoids, clicks, examples)
    terms = (layers.square(error), layers.abs(error), input, layers.sigmoid(input) * weight, label, ones * weight)
    for total, term in zip(totals, terms):
        layers.assign(total + layers.reduce_sum(term), total)
    return totals
