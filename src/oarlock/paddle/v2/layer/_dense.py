"""Layers that multiply by a matrix of weights."""

from typing import Any

from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._arguments import positive
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import DROPOUT_AND_CLIPPING, Draft, LayerOutput, attr_for_each, layers_in, one_layer
from oarlock.paddle.v2._lowering import total, variable_of
from oarlock.paddle.v2._signal import Signal, summed_by_row
from oarlock.paddle.v2.activation import Linear, Sigmoid, Tanh
from oarlock.paddle.v2.layer._mixed import mixed
from oarlock.paddle.v2.layer._projections import dotmul_operator
from oarlock.paddle.v2.layer._rowwise import binary, row_sums, scaled, squared

__all__ = ["factorization_machine", "fc", "gated_unit", "tensor"]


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


def tensor(
    a: LayerOutput,
    b: LayerOutput,
    size: int,
    act: Any = None,
    name: str | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    layer_attr: Any = None,
) -> LayerOutput:
    """Column k is a W[k] bᵀ. The weight's dims have `size` last, but its memory has it first."""
    draft = Draft("tensor", name_for(name, "tensor_layer"), [a, b], size, act, layer_attr, DROPOUT_AND_CLIPPING)
    weight = draft.weight(0, param_attr, [a.size, b.size, draft.layer.size], [draft.layer.size, a.size, b.size])
    draft.bias(bias_attr, on=True)

    def formula(x: Signal, y: Signal) -> Variable:
        return call("bilinear_tensor_product", {"X": x.rows, "Y": y.rows, "Weight": variable_of(weight)})

    return draft.computed_by(formula)


def gated_unit(
    input: LayerOutput,
    size: int,
    act: Any = None,
    name: str | None = None,
    gate_attr: Any = None,
    gate_param_attr: Any = None,
    gate_bias_attr: Any = True,
    inproj_attr: Any = None,
    inproj_param_attr: Any = None,
    inproj_bias_attr: Any = True,
    layer_attr: Any = None,
) -> LayerOutput:
    name, input = name_for(name, "gated_unit_layer"), one_layer(input)
    values = fc(input, size, act or Linear(), f"{name}_input_proj", inproj_param_attr, inproj_bias_attr, inproj_attr)
    gate = fc(input, size, Sigmoid(), f"{name}_gate", gate_param_attr, gate_bias_attr, gate_attr)
    return mixed(input=dotmul_operator(values, gate), name=f"{name}_gated_act", layer_attr=layer_attr)


def factorization_machine(
    input: LayerOutput,
    factor_size: int,
    act: Any = None,
    name: str | None = None,
    param_attr: Any = None,
    layer_attr: Any = None,
) -> LayerOutput:
    """The sum, over pairs of columns i < j, of x[i] x[j] V[i]·V[j]."""
    name = name_for(name, "factorization_machine")
    draft = Draft("factorization_machine", name, one_layer(input), 1, act, layer_attr)
    weight = draft.weight(0, param_attr, [input.size, positive("factor_size", factor_size)])

    def formula(x: Signal) -> Variable:
        factors = variable_of(weight)
        if x.sparse is None:
            sums, squares = x.times(factors), Signal(squared(x.rows)).times(squared(factors))
        else:
            terms = x.sparse.weighing(factors, weight.config.sparse_update)
            sums, squares = summed_by_row(terms), summed_by_row(squared(terms))
        return scaled(row_sums(binary("sub", squared(sums), squares)), 0.5)

    return draft.computed_by(formula)
