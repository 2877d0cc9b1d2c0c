"""One step of an LSTM or a GRU, for a recurrent group."""

import dataclasses

from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._activate import activated
from oarlock.paddle.v2._aliases import Activation, BiasAttr
from oarlock.paddle.v2._cells import CELL_ACTIVATIONS, as_row, cell_activation, cell_size
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._group_loop import Cell
from oarlock.paddle.v2._layer import LayerBuilder, LayerOutput, as_layer
from oarlock.paddle.v2._layer_value import LayerValue
from oarlock.paddle.v2._lowering import current, total, variable_of
from oarlock.paddle.v2.activation import Sigmoid, Tanh
from oarlock.paddle.v2.attr import ExtraAttr, ParamAttr
from oarlock.paddle.v2.layer._mixed import full_matrix_projection, identity_projection, mixed
from oarlock.paddle.v2.layer._projections import dotmul_operator

__all__ = ["get_output", "gru_step", "gru_step_naive", "lstm_step"]


def _state_size(input: LayerOutput, parts: int, state: LayerOutput, size: int | None) -> int:
    if size not in (None, as_layer(state).size):
        raise ArgumentError(f"size is {size}, but '{state.name}' has size {state.size}")
    return cell_size(input, parts, state.size)


def _times(x: Variable, y: Variable) -> Variable:
    return call("elementwise_mul", {"X": x, "Y": y})


def lstm_step(
    input: LayerOutput,
    state: LayerOutput,
    size: int | None = None,
    act: Activation | None = None,
    name: str | None = None,
    gate_act: Activation | None = None,
    state_act: Activation | None = None,
    bias_attr: BiasAttr = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """One LSTM step. The input is the summed candidate and three gates, and the bias is the three peepholes.

    `get_output(layer, "state")` gives the new cell state.
    """
    size = _state_size(input, 4, state, size)
    gate, squash = cell_activation("gate_act", gate_act, "sigmoid"), cell_activation("state_act", state_act, "tanh")
    propose = cell_activation("act", act, "tanh")
    builder = LayerBuilder("lstm_step", name_for(name, "lstm_step"), [input, state], size, act or Tanh(), layer_attr)
    builder.layer.applies_activation, builder.layer.outputs = True, ["default", "state"]
    bias = builder.bias(bias_attr, on=True, dims=[1, 3 * size], added=False)

    def through(name: str, x: Variable) -> Variable:
        return x if name == "identity" else activated(name, LayerValue(x), current().training)

    def forward(x: LayerValue, previous: LayerValue) -> LayerValue:
        candidate, *gates = call("split", {"X": x.rows}, {"axis": 1, "num": 4})
        peepholes = call("split", {"X": variable_of(bias)}, {"axis": 0, "num": 3}) if bias else None

        def opened(at: int, cell: Variable) -> Variable:
            return through(gate, total([gates[at], _times(cell, peepholes[at])]) if peepholes else gates[at])

        old = previous.rows
        cell = total([_times(opened(0, old), through(propose, candidate)), _times(opened(1, old), old)])
        hidden = _times(opened(2, cell), through(squash, cell))
        return dataclasses.replace(x.with_data(hidden), extras={"state": x.with_data(cell)})

    return builder.finish(forward)


def gru_step(
    input: LayerOutput,
    output_mem: LayerOutput,
    size: int | None = None,
    act: Activation | None = None,
    name: str | None = None,
    gate_act: Activation | None = None,
    bias_attr: BiasAttr = None,
    param_attr: ParamAttr | None = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """One GRU step, with the same input and parameters as `grumemory`."""
    size = _state_size(input, 3, output_mem, size)
    activations = {
        "activation": cell_activation("act", act, "tanh"),
        "gate_activation": cell_activation("gate_act", gate_act, "sigmoid"),
    }
    builder = LayerBuilder(
        "gru_step", name_for(name, "gru_step"), [input, output_mem], size, act or Tanh(), layer_attr, node=Cell
    )
    weight = builder.weight(0, param_attr, [size, 3 * size])
    bias = builder.bias(bias_attr, on=True, dims=[1, 3 * size], added=False)

    def forward(x: LayerValue, previous: LayerValue) -> Variable:
        inputs = {"Input": x.rows, "HiddenPrev": previous.rows, "Weight": variable_of(weight), "Bias": as_row(bias)}
        return call("gru_unit", inputs, {key: CELL_ACTIVATIONS.index(each) for key, each in activations.items()})[2]

    def along(x: Variable, first: Variable, reverse: bool) -> Variable:
        inputs = {"Input": x, "H0": first, "Weight": variable_of(weight), "Bias": as_row(bias)}
        return call("gru", inputs, {**activations, "is_reverse": reverse})[0]

    assert isinstance(builder.layer, Cell)
    builder.layer.applies_activation, builder.layer.along = True, along
    return builder.finish(forward)


def gru_step_naive(
    input: LayerOutput,
    output_mem: LayerOutput,
    size: int | None = None,
    name: str | None = None,
    act: Activation | None = None,
    gate_act: Activation | None = None,
    bias_attr: BiasAttr = None,
    param_attr: ParamAttr | None = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """A GRU step made of `mixed` layers, so it has a matrix and a bias for each gate and for the candidate."""
    size, name = _state_size(input, 3, output_mem, size), name_for(name, "gru_step_naive")
    if "parameter_name" in getattr(bias_attr, "attr", ()):
        raise ArgumentError("bias_attr cannot have a name, because the gates and the candidate would share it")

    def part(suffix: str, at: int, state: LayerOutput, act: Activation | None) -> LayerOutput:
        terms = [identity_projection(input, at * size), full_matrix_projection(state, param_attr=param_attr)]
        return mixed(size, terms, f"{name}_{suffix}", act, True if bias_attr is None else bias_attr, layer_attr)

    update, reset = (
        part(suffix, at, output_mem, gate_act or Sigmoid()) for at, suffix in enumerate(("update", "reset"))
    )
    kept = mixed(input=dotmul_operator(output_mem, reset), name=f"{name}_reset_output")
    candidate = part("output_candidate", 2, kept, act or Tanh())
    changes = [dotmul_operator(output_mem, update, -1.0), dotmul_operator(candidate, update)]
    return mixed(input=[identity_projection(output_mem), *changes], name=name)


def get_output(
    input: LayerOutput, arg_name: str, name: str | None = None, layer_attr: ExtraAttr | None = None
) -> LayerOutput:
    """Selects one of a layer's outputs by name, such as the "state" of an `lstm_step`."""
    if arg_name not in as_layer(input).outputs:
        raise ArgumentError(f"'{input.name}' has no output called {arg_name!r}, only {', '.join(input.outputs)}")
    builder = LayerBuilder("get_output", name_for(name, "get_output_layer"), input, input.size, layer_attr=layer_attr)
    return builder.finish(lambda x: x if arg_name == "default" else x.extras[arg_name])
