"""Layers that multiply by a matrix of weights."""

from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._activate import activated
from oarlock.paddle.v2._aliases import Activation, BiasAttr, ParamAttrs
from oarlock.paddle.v2._arguments import positive
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import (
    DROPOUT_AND_CLIPPING,
    LayerBuilder,
    LayerOutput,
    Layers,
    as_layer,
    as_layers,
    attr_per_input,
)
from oarlock.paddle.v2._layer_value import LayerValue, reshaped, summed_by_row
from oarlock.paddle.v2._lowering import current, total, variable_of
from oarlock.paddle.v2._weight import Weight
from oarlock.paddle.v2.activation import Linear, Sigmoid, Tanh
from oarlock.paddle.v2.attr import ExtraAttr, Param, ParamAttr
from oarlock.paddle.v2.layer._mixed import mixed
from oarlock.paddle.v2.layer._projections import dotmul_operator
from oarlock.paddle.v2.layer._rowwise import binary, row_sums, scaled, squared, times_transposed

__all__ = ["factorization_machine", "fc", "gated_unit", "selective_fc", "tensor"]


def fc(
    input: Layers,
    size: int,
    act: Activation | None = None,
    name: str | None = None,
    param_attr: ParamAttrs = None,
    bias_attr: BiasAttr = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """A fully connected layer: act(b + the sum of x W over its inputs). The default activation is Tanh."""
    inputs = as_layers(input)
    builder = LayerBuilder(
        "fc", name_for(name, "fc_layer"), inputs, size, act or Tanh(), layer_attr, DROPOUT_AND_CLIPPING
    )
    pairs = enumerate(zip(inputs, attr_per_input(inputs, param_attr)))
    weights = [builder.weight(position, attr, [each.size, builder.layer.size]) for position, (each, attr) in pairs]
    builder.bias(bias_attr, on=True)

    def forward(*values: LayerValue) -> Variable:
        return total([x.matmul(variable_of(w), w.config.sparse_update) for x, w in zip(values, weights)])

    return builder.finish(forward)


def tensor(
    a: LayerOutput,
    b: LayerOutput,
    size: int,
    act: Activation | None = None,
    name: str | None = None,
    param_attr: ParamAttr | None = None,
    bias_attr: BiasAttr = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """A bilinear layer: column k is a W[k] bᵀ. The weight's `dims` list `size` last, but its memory has it first."""
    builder = LayerBuilder(
        "tensor", name_for(name, "tensor_layer"), [a, b], size, act, layer_attr, DROPOUT_AND_CLIPPING
    )
    weight = builder.weight(0, param_attr, [a.size, b.size, builder.layer.size], [builder.layer.size, a.size, b.size])
    builder.bias(bias_attr, on=True)

    def forward(x: LayerValue, y: LayerValue) -> Variable:
        return call("bilinear_tensor_product", {"X": x.rows, "Y": y.rows, "Weight": variable_of(weight)})

    return builder.finish(forward)


def gated_unit(
    input: LayerOutput,
    size: int,
    act: Activation | None = None,
    name: str | None = None,
    gate_attr: ExtraAttr | None = None,
    gate_param_attr: ParamAttr | None = None,
    gate_bias_attr: BiasAttr = True,
    inproj_attr: ExtraAttr | None = None,
    inproj_param_attr: ParamAttr | None = None,
    inproj_bias_attr: BiasAttr = True,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """A gated linear unit: act(x W + b) * sigmoid(x V + c)."""
    name, input = name_for(name, "gated_unit_layer"), as_layer(input)
    values = fc(input, size, act or Linear(), f"{name}_input_proj", inproj_param_attr, inproj_bias_attr, inproj_attr)
    gate = fc(input, size, Sigmoid(), f"{name}_gate", gate_param_attr, gate_bias_attr, gate_attr)
    return mixed(input=dotmul_operator(values, gate), name=f"{name}_gated_act", layer_attr=layer_attr)


def factorization_machine(
    input: LayerOutput,
    factor_size: int,
    act: Activation | None = None,
    name: str | None = None,
    param_attr: ParamAttr | None = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """The second-order term of a factorization machine: the sum over columns i < j of x[i] x[j] V[i]·V[j]."""
    name = name_for(name, "factorization_machine")
    builder = LayerBuilder("factorization_machine", name, as_layer(input), 1, act, layer_attr)
    weight = builder.weight(0, param_attr, [input.size, positive("factor_size", factor_size)])

    def forward(x: LayerValue) -> Variable:
        factors = variable_of(weight)
        if x.sparse is None:
            sums, squares = x.matmul(factors), LayerValue(squared(x.rows)).matmul(squared(factors))
        else:
            terms = x.sparse.weighted_rows(factors, weight.config.sparse_update)
            sums, squares = summed_by_row(terms), summed_by_row(squared(terms))
        return scaled(row_sums(binary("sub", squared(sums), squares)), 0.5)

    return builder.finish(forward)


def selective_fc(
    input: Layers,
    size: int,
    select: LayerOutput | None = None,
    act: Activation | None = None,
    name: str | None = None,
    pass_generation: bool = False,
    has_selected_colums: bool = True,
    mul_ratio: float = 0.02,
    param_attr: ParamAttrs = None,
    bias_attr: BiasAttr = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """A fully connected layer that computes only the columns that the sparse layer `select` lists.

    An output row has those columns in that order, so every row must list equally many.

    With `pass_generation`, outside training, it has all `size` columns, with zeros at the others, and the activation
    sees the whole batch as one row. Without `has_selected_colums` every column is computed, and `select` is one more
    input with a weight of its own. `mul_ratio` chose between two ways to the same result.

    Raises: For dropout with `pass_generation`, outside training.
    """
    name, inputs = name_for(name, "selective_fc_layer"), as_layers(input)
    if select is None or as_layer(select).size != size:
        raise ArgumentError(f"'{name}' needs select to be a layer of size {size}, but got {select!r}")
    builder = LayerBuilder(
        "selective_fc", name, [*inputs, select], size, act or Tanh(), layer_attr, DROPOUT_AND_CLIPPING
    )
    layer, attrs = builder.layer, attr_per_input(inputs, param_attr)
    pairs = enumerate(zip(layer.parents, attrs if has_selected_colums else [*attrs, Param(initial_std=0.01)]))
    weights = [builder.weight(position, attr, [layer.size, each.size]) for position, (each, attr) in pairs]
    bias = builder.bias(bias_attr, on=True, added=not has_selected_colums)
    if not has_selected_colums:
        return builder.finish(
            lambda *xs: total([times_transposed(x.rows, variable_of(w)) for x, w in zip(xs, weights)])
        )
    layer.applies_activation, activation = True, (act or Tanh()).name

    def applied(x: LayerValue) -> Variable:
        return activated(activation, x, current().training) if activation else x.rows

    def forward(*values: LayerValue) -> LayerValue:
        first, chosen = values[0], values[-1].sparse
        if chosen is None:
            raise ArgumentError(
                f"select must be sparse data, such as a sparse_binary_vector, but '{select.name}' is not"
            )
        terms = [_products(x, weight, chosen.columns) for x, weight in zip(values, weights)]
        if bias:
            terms.append(call("lookup_table", {"W": reshaped(variable_of(bias), -1, 1), "Ids": chosen.columns}))
        if current().training or not pass_generation:
            rows = call("v2_entries_as_rows", {"X": total(terms), "Columns": chosen.columns})
            return first.with_data(applied(first.with_data(rows)))
        if layer.options.get("drop_rate"):
            raise UnsupportedError("pass_generation cannot go with dropout")
        entries = reshaped(applied(LayerValue(reshaped(total(terms), 1, -1))), -1, 1)
        kept = call("lod_reset", {"X": entries, "Y": chosen.columns})
        return LayerValue(sparse=chosen._replace(values=kept), lod=first.lod, level=first.level)

    return builder.finish(forward)


def _products(x: LayerValue, weight: Weight, columns: Variable) -> Variable:
    """For each listed column, its row of the weight times the row of x that listed it."""
    picked = call(
        "lookup_table", {"W": variable_of(weight), "Ids": columns}, {"is_sparse": weight.config.sparse_update}
    )
    return row_sums(binary("mul", picked, call("sequence_expand_as", {"X": x.rows, "Y": columns})))
