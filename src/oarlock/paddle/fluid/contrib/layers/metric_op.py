"""Running totals for a click-through model."""

from oarlock.errors import ArgumentError
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.frontend.parameters.initializers import Constant
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid import layers

__all__ = ["ctr_metric_bundle"]


def ctr_metric_bundle(input: Variable, label: Variable) -> tuple[Variable, ...]:
    """Accumulates click-through metrics over all runs.

    Returns the sums of the squared error, the absolute error, the input, its sigmoid and the label, and the count of
    rows.
    """
    if input.shape != label.shape:
        raise ArgumentError(f"ctr_metric_bundle needs one shape, but got {list(input.shape)} and {list(label.shape)}")
    helper = LayerHelper("ctr_metric_bundle")
    # The totals' generated names depend on this order, and saved models use those names.
    totals = [helper.create_global_variable(persistable=True, dtype="float32", shape=[1]) for _ in range(6)]
    absolute, squared, *others = totals
    error, ones = input - label, layers.fill_constant_batch_size_like(label, [-1, 1], "float32", 1.0)
    for total, terms in zip(totals, (layers.abs(error), error * error, input, layers.sigmoid(input), label, ones)):
        helper.set_variable_initializer(total, Constant(0.0))
        helper.call("elementwise_add", {"X": layers.reduce_sum(terms), "Y": total}, Out=total)
    return squared, absolute, *others
