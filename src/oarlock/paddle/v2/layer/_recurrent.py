"""Layers that run along whole sequences, ignoring the boundaries of sub-sequences."""

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.loops import DynamicRNN
from oarlock.ir.aliases import Attrs
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._activate import activated
from oarlock.paddle.v2._aliases import Activation, BiasAttr
from oarlock.paddle.v2._cells import as_row, cell_activation, cell_size
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import DROPOUT, LayerBuilder, LayerOutput, as_layer
from oarlock.paddle.v2._layer_value import LayerValue
from oarlock.paddle.v2._lowering import current, total, variable_of
from oarlock.paddle.v2._weight import Weight
from oarlock.paddle.v2.activation import Tanh
from oarlock.paddle.v2.attr import ExtraAttr, ParamAttr
from oarlock.paddle.v2.data_type import whole_number

__all__ = ["grumemory", "lstmemory", "recurrent", "row_conv"]


def lstmemory(
    input: LayerOutput,
    name: str | None = None,
    size: int | None = None,
    reverse: bool = False,
    act: Activation | None = None,
    gate_act: Activation | None = None,
    state_act: Activation | None = None,
    bias_attr: BiasAttr = None,
    param_attr: ParamAttr | None = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """An LSTM with peepholes, whose input is already projected to 4 * size columns.

    Their order is the candidate, then the input, forget and output gates. The bias ends with the three peephole
    weights.
    """
    size = cell_size(input, 4, size)
    attrs = {
        "is_reverse": bool(reverse),
        "candidate_activation": cell_activation("act", act, "tanh"),
        "gate_activation": cell_activation("gate_act", gate_act, "sigmoid"),
        "cell_activation": cell_activation("state_act", state_act, "tanh"),
    }
    builder = _builder("lstmemory", name_for(name, "lstmemory"), input, size, act, reverse, layer_attr)
    return _gated(
        builder, "lstm", attrs, builder.weight(0, param_attr, [size, size, 4], [size, 4 * size]), bias_attr, 7
    )


def grumemory(
    input: LayerOutput,
    size: int | None = None,
    name: str | None = None,
    reverse: bool = False,
    act: Activation | None = None,
    gate_act: Activation | None = None,
    bias_attr: BiasAttr = None,
    param_attr: ParamAttr | None = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """A GRU, whose input is already projected to 3 * size columns: update gate, reset gate and candidate."""
    size = cell_size(input, 3, size)
    attrs = {
        "is_reverse": bool(reverse),
        "activation": cell_activation("act", act, "tanh"),
        "gate_activation": cell_activation("gate_act", gate_act, "sigmoid"),
    }
    builder = _builder("gated_recurrent", name_for(name, "gru"), input, size, act, reverse, layer_attr)
    return _gated(builder, "gru", attrs, builder.weight(0, param_attr, [size, 3 * size]), bias_attr, 3)


def _builder(
    kind: str,
    name: str,
    input: LayerOutput,
    size: int,
    act: Activation | None,
    reverse: bool,
    layer_attr: ExtraAttr | None,
) -> LayerBuilder:
    builder = LayerBuilder(kind, name, input, size, act or Tanh(), layer_attr)
    builder.layer.reverse, builder.layer.applies_activation = reverse, True
    return builder


def _gated(
    builder: LayerBuilder, op_type: str, attrs: Attrs, weight: Weight, bias_attr: BiasAttr, parts: int
) -> LayerOutput:
    bias = builder.bias(bias_attr, on=True, dims=[1, parts * builder.layer.size], added=False)
    if bias is None:
        raise ArgumentError(f"'{builder.layer.name}' must have a bias, so bias_attr cannot be False")

    def forward(x: LayerValue) -> LayerValue:
        inputs = {"Input": x.whole_sequences, "Weight": variable_of(weight), "Bias": as_row(bias)}
        return _along(x, call(op_type, inputs, attrs)[0])

    return builder.finish(forward)


def _along(x: LayerValue, result: Variable) -> LayerValue:
    return LayerValue.of_sequences(result, 1) if x.level == 1 else x.with_data(result)


def recurrent(
    input: LayerOutput,
    act: Activation | None = None,
    bias_attr: BiasAttr = None,
    param_attr: ParamAttr | None = None,
    name: str | None = None,
    reverse: bool = False,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """A simple recurrent layer: h[t] = act(x[t] + b + h[t - 1] W).

    Raises: For a batch in which every sequence is empty.
    """
    size, act = as_layer(input).size, act or Tanh()
    builder = _builder("recurrent", name_for(name, "recurrent_layer"), input, size, act, reverse, layer_attr)
    weight, bias = builder.weight(0, param_attr, [size, size]), builder.bias(bias_attr, on=True, added=False)

    def in_order(x: Variable) -> Variable:
        return call("sequence_reverse", {"X": x}) if reverse else x

    def forward(x: LayerValue) -> LayerValue:
        inputs, matrix, loop = in_order(x.whole_sequences), variable_of(weight), DynamicRNN()
        if bias:
            inputs = call("elementwise_add", {"X": inputs, "Y": variable_of(bias)}, {"axis": 1})
        with loop.block():
            step, previous = loop.step_input(inputs), loop.memory(shape=[size], dtype=current().dtype)
            state = total([step, call("mul", {"X": previous, "Y": matrix})])
            if act.name:
                state = activated(act.name, LayerValue(state, origin=builder.layer.full_name), current().training)
            loop.update_memory(previous, state)
            loop.output(state)
        return _along(x, in_order(loop()))

    return builder.finish(forward)


def row_conv(
    input: LayerOutput,
    context_len: int,
    act: Activation | None = None,
    name: str | None = None,
    param_attr: ParamAttr | None = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """A lookahead convolution: y[t] is the sum of w[j] * x[t + j], for j below `context_len`."""
    size, context_len = as_layer(input).size, whole_number("context_len", context_len)
    if context_len <= 0:
        raise ArgumentError(f"context_len must be positive, but got {context_len}")
    builder = LayerBuilder("row_conv", name_for(name, "row_conv_layer"), input, size, act, layer_attr, DROPOUT)
    weight = builder.weight(0, param_attr, [context_len, size])
    return builder.finish(lambda x: call("row_conv", {"X": x.whole_sequences, "Filter": variable_of(weight)}))
