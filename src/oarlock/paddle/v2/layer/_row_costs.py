"""What the costs share."""

from collections.abc import Callable
from typing import Any

from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._arguments import one_column, real
from oarlock.paddle.v2._layer import Cost, Draft, LayerOutput
from oarlock.paddle.v2._lowering import current
from oarlock.paddle.v2._signal import Signal


def row_cost(
    kind: str,
    name: str,
    inputs: list[Any],
    formula: Callable[..., Variable],
    layer_attr: Any,
    coeff: float = 1.0,
    weight: Any = None,
) -> LayerOutput:
    def with_weight(*signals: Signal) -> Variable:
        return weighted(formula(*signals[: len(inputs)]), *signals[len(inputs) :])

    parents = inputs if weight is None else [*inputs, one_column("weight", weight)]
    draft = Draft(kind, name, parents, 1, layer_attr=layer_attr)
    return draft.computed_by(with_weight, Cost(coeff=real("coeff", coeff)))


def weighted(cost: Variable, weight: Signal | None = None) -> Variable:
    return cost if weight is None else call("v2_weigh", {"X": cost, "Weight": weight.rows})


def row_sums(x: Variable) -> Variable:
    return x if x.shape[1] == 1 else call("reduce_sum", {"X": x}, {"dim": [1], "keep_dim": True})


def as_numbers(x: Variable) -> Variable:
    return call("cast", {"X": x}, {"in_dtype": x.dtype, "out_dtype": current().dtype})
