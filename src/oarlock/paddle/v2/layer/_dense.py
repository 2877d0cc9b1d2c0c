"""Layers that multiply by a matrix of weights."""

from typing import Any

from oarlock.ir.variable import Variable
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import DROPOUT_AND_CLIPPING, Draft, LayerOutput, attr_for_each, layers_in
from oarlock.paddle.v2._lowering import total, variable_of
from oarlock.paddle.v2._signal import Signal
from oarlock.paddle.v2.activation import Tanh

__all__ = ["fc"]


def fc(
    input: Any,
    size: int,
    act: Any = None,
    name: str | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    layer_attr: Any = None,
) -> LayerOutput:
    inputs = layers_in(input)
    draft = Draft("fc", name_for(name, "fc_layer"), inputs, size, act or Tanh(), layer_attr, DROPOUT_AND_CLIPPING)
    pairs = enumerate(zip(inputs, attr_for_each(inputs, param_attr)))
    weights = [draft.weight(position, attr, [each.size, draft.layer.size]) for position, (each, attr) in pairs]
    draft.bias(bias_attr, on=True)

    def formula(*signals: Signal) -> Variable:
        return total([x.times(variable_of(w), w.config.sparse_update) for x, w in zip(signals, weights)])

    return draft.computed_by(formula)
