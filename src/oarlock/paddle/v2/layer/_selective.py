"""A dense layer that computes only some columns of each row."""

from typing import Any

from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._activate import activated
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import DROPOUT_AND_CLIPPING, Draft, LayerOutput, attr_for_each, layers_in, one_layer
from oarlock.paddle.v2._lowering import current, total, variable_of
from oarlock.paddle.v2._signal import Signal, reshaped
from oarlock.paddle.v2._weight import Weight
from oarlock.paddle.v2.activation import Tanh
from oarlock.paddle.v2.attr import Param
from oarlock.paddle.v2.layer._rowwise import binary, row_sums, times_transposed

__all__ = ["selective_fc"]


def selective_fc(
    input: Any,
    size: int,
    select: LayerOutput | None = None,
    act: Any = None,
    name: str | None = None,
    pass_generation: bool = False,
    has_selected_colums: bool = True,
    mul_ratio: float = 0.02,
    param_attr: Any = None,
    bias_attr: Any = None,
    layer_attr: Any = None,
) -> LayerOutput:
    """A row has just the columns that the sparse `select` lists, in that order, so all rows must list equally many.

    With `pass_generation`, outside training, it has all `size` columns, with zeros at the others, and the activation
    sees the whole batch as one row. Without `has_selected_colums` every column is computed, and `select` is one more
    input with a weight of its own. `mul_ratio` chose between two ways to the same result.

    Raises: For dropout with `pass_generation`, outside training.
    """
    name, inputs = name_for(name, "selective_fc_layer"), layers_in(input)
    if select is None or one_layer(select).size != size:
        raise ArgumentError(f"'{name}' needs select to be a layer of size {size}, but got {select!r}")
    draft = Draft("selective_fc", name, [*inputs, select], size, act or Tanh(), layer_attr, DROPOUT_AND_CLIPPING)
    layer, attrs = draft.layer, attr_for_each(inputs, param_attr)
    pairs = enumerate(zip(layer.parents, attrs if has_selected_colums else [*attrs, Param(initial_std=0.01)]))
    weights = [draft.weight(position, attr, [layer.size, each.size]) for position, (each, attr) in pairs]
    bias = draft.bias(bias_attr, on=True, added=not has_selected_colums)
    if not has_selected_colums:
        return draft.computed_by(
            lambda *xs: total([times_transposed(x.rows, variable_of(w)) for x, w in zip(xs, weights)])
        )
    layer.applies_activation, activation = True, (act or Tanh()).name

    def applied(x: Signal) -> Variable:
        return activated(activation, x, current().training) if activation else x.rows

    def formula(*signals: Signal) -> Signal:
        first, chosen = signals[0], signals[-1].sparse
        if chosen is None:
            raise ArgumentError(
                f"select must be sparse data, such as a sparse_binary_vector, but '{select.name}' is not"
            )
        terms = [_products(x, weight, chosen.columns) for x, weight in zip(signals, weights)]
        if bias:
            terms.append(call("lookup_table", {"W": reshaped(variable_of(bias), -1, 1), "Ids": chosen.columns}))
        if current().training or not pass_generation:
            rows = call("v2_entries_as_rows", {"X": total(terms), "Columns": chosen.columns})
            return first.holding(applied(first.holding(rows)))
        if layer.options.get("drop_rate"):
            raise UnsupportedError("pass_generation cannot go with dropout")
        entries = reshaped(applied(Signal(reshaped(total(terms), 1, -1))), -1, 1)
        values = call("lod_reset", {"X": entries, "Y": chosen.columns})
        return Signal(sparse=chosen._replace(values=values), lod=first.lod, level=first.level)

    return draft.computed_by(formula)


def _products(x: Signal, weight: Weight, columns: Variable) -> Variable:
    """For each listed column, its row of the weight times the row of x that listed it."""
    picked = call(
        "lookup_table", {"W": variable_of(weight), "Ids": columns}, {"is_sparse": weight.config.sparse_update}
    )
    return row_sums(binary("mul", picked, call("sequence_expand_as", {"X": x.rows, "Y": columns})))
