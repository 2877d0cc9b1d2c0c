"""LSTMs and GRUs, with the layers that feed them."""

from oarlock.paddle.v2 import layer
from oarlock.paddle.v2._aliases import Activation, BiasAttr
from oarlock.paddle.v2._cells import cell_size
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerOutput
from oarlock.paddle.v2.attr import ExtraAttr, ParamAttr

__all__ = [
    "bidirectional_gru", "bidirectional_lstm", "gru_group", "gru_unit", "lstmemory_group", "lstmemory_unit",
    "simple_gru", "simple_gru2", "simple_lstm",
]  # fmt: skip


def _projected(
    input: LayerOutput,
    size: int,
    name: str,
    param_attr: ParamAttr | None,
    bias_attr: BiasAttr,
    layer_attr: ExtraAttr | None,
) -> LayerOutput:
    return layer.mixed(size, layer.full_matrix_projection(input, size, param_attr), name, None, bias_attr, layer_attr)


def simple_lstm(
    input: LayerOutput,
    size: int,
    name: str | None = None,
    reverse: bool = False,
    mat_param_attr: ParamAttr | None = None,
    bias_param_attr: BiasAttr = None,
    inner_param_attr: ParamAttr | None = None,
    act: Activation | None = None,
    gate_act: Activation | None = None,
    state_act: Activation | None = None,
    mixed_layer_attr: ExtraAttr | None = None,
    lstm_cell_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """A linear projection followed by `lstmemory`."""
    name = name_for(name, "lstm")
    gates = _projected(input, 4 * size, f"lstm_transform_{name}", mat_param_attr, False, mixed_layer_attr)
    return layer.lstmemory(
        gates, name, size, reverse, act, gate_act, state_act, bias_param_attr, inner_param_attr, lstm_cell_attr
    )


def lstmemory_unit(
    input: LayerOutput,
    out_memory: LayerOutput | None = None,
    name: str | None = None,
    size: int | None = None,
    param_attr: ParamAttr | None = None,
    act: Activation | None = None,
    gate_act: Activation | None = None,
    state_act: Activation | None = None,
    input_proj_bias_attr: BiasAttr = None,
    input_proj_layer_attr: ExtraAttr | None = None,
    lstm_bias_attr: BiasAttr = None,
    lstm_layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """One LSTM step with its memories, for use inside a `recurrent_group`."""
    name, size = name_for(name, "lstm_unit"), cell_size(input, 4, size)
    previous, state = out_memory or layer.memory(name, size), layer.memory(f"{name}_state", size)
    terms = [layer.identity_projection(input), layer.full_matrix_projection(previous, param_attr=param_attr)]
    gates = layer.mixed(4 * size, terms, f"{name}_input_recurrent", None, input_proj_bias_attr, input_proj_layer_attr)
    out = layer.lstm_step(gates, state, size, act, name, gate_act, state_act, lstm_bias_attr, lstm_layer_attr)
    layer.get_output(out, "state", f"{name}_state")
    return out


def lstmemory_group(
    input: LayerOutput,
    size: int | None = None,
    name: str | None = None,
    out_memory: LayerOutput | None = None,
    reverse: bool = False,
    param_attr: ParamAttr | None = None,
    act: Activation | None = None,
    gate_act: Activation | None = None,
    state_act: Activation | None = None,
    input_proj_bias_attr: BiasAttr = None,
    input_proj_layer_attr: ExtraAttr | None = None,
    lstm_bias_attr: BiasAttr = None,
    lstm_layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """An LSTM built as a `recurrent_group` of `lstmemory_unit`."""
    name = name_for(name, "lstm_group")

    def step(x: LayerOutput) -> LayerOutput:
        attrs = input_proj_bias_attr, input_proj_layer_attr, lstm_bias_attr, lstm_layer_attr
        return lstmemory_unit(x, out_memory, name, size, param_attr, act, gate_act, state_act, *attrs)

    return layer.recurrent_group(step, input, reverse, f"{name}_recurrent_group")


def gru_unit(
    input: LayerOutput,
    memory_boot: LayerOutput | None = None,
    size: int | None = None,
    name: str | None = None,
    gru_bias_attr: BiasAttr = None,
    gru_param_attr: ParamAttr | None = None,
    act: Activation | None = None,
    gate_act: Activation | None = None,
    gru_layer_attr: ExtraAttr | None = None,
    naive: bool = False,
) -> LayerOutput:
    """One GRU step with its memory, for use inside a `recurrent_group`."""
    name, size = name_for(name, "gru_unit"), cell_size(input, 3, size)
    previous, step = layer.memory(name, size, boot_layer=memory_boot), layer.gru_step_naive if naive else layer.gru_step
    return step(
        input,
        previous,
        size,
        name=name,
        act=act,
        gate_act=gate_act,
        bias_attr=gru_bias_attr,
        param_attr=gru_param_attr,
        layer_attr=gru_layer_attr,
    )


def gru_group(
    input: LayerOutput,
    memory_boot: LayerOutput | None = None,
    size: int | None = None,
    name: str | None = None,
    reverse: bool = False,
    gru_bias_attr: BiasAttr = None,
    gru_param_attr: ParamAttr | None = None,
    act: Activation | None = None,
    gate_act: Activation | None = None,
    gru_layer_attr: ExtraAttr | None = None,
    naive: bool = False,
) -> LayerOutput:
    """A GRU built as a `recurrent_group` of `gru_unit`."""
    name = name_for(name, "gru_group")

    def step(x: LayerOutput) -> LayerOutput:
        return gru_unit(x, memory_boot, size, name, gru_bias_attr, gru_param_attr, act, gate_act, gru_layer_attr, naive)

    return layer.recurrent_group(step, input, reverse, f"{name}_recurrent_group")


def simple_gru(
    input: LayerOutput,
    size: int,
    name: str | None = None,
    reverse: bool = False,
    mixed_param_attr: ParamAttr | None = None,
    mixed_bias_param_attr: BiasAttr = None,
    mixed_layer_attr: ExtraAttr | None = None,
    gru_bias_attr: BiasAttr = None,
    gru_param_attr: ParamAttr | None = None,
    act: Activation | None = None,
    gate_act: Activation | None = None,
    gru_layer_attr: ExtraAttr | None = None,
    naive: bool = False,
) -> LayerOutput:
    """A linear projection followed by `gru_group`."""
    name = name_for(name, "simple_gru")
    gates = _projected(input, 3 * size, f"{name}_transform", mixed_param_attr, mixed_bias_param_attr, mixed_layer_attr)
    return gru_group(
        gates, None, size, name, reverse, gru_bias_attr, gru_param_attr, act, gate_act, gru_layer_attr, naive
    )


def simple_gru2(
    input: LayerOutput,
    size: int,
    name: str | None = None,
    reverse: bool = False,
    mixed_param_attr: ParamAttr | None = None,
    mixed_bias_attr: BiasAttr = None,
    gru_param_attr: ParamAttr | None = None,
    gru_bias_attr: BiasAttr = None,
    act: Activation | None = None,
    gate_act: Activation | None = None,
    mixed_layer_attr: ExtraAttr | None = None,
    gru_cell_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """A linear projection followed by `grumemory`. It is `simple_gru` with other parameter names."""
    name = name_for(name, "simple_gru2")
    gates = _projected(input, 3 * size, f"{name}_transform", mixed_param_attr, mixed_bias_attr, mixed_layer_attr)
    return layer.grumemory(gates, size, name, reverse, act, gate_act, gru_bias_attr, gru_param_attr, gru_cell_attr)


def bidirectional_lstm(
    input: LayerOutput,
    size: int,
    name: str | None = None,
    return_seq: bool = False,
    fwd_mat_param_attr: ParamAttr | None = None,
    fwd_bias_param_attr: BiasAttr = None,
    fwd_inner_param_attr: ParamAttr | None = None,
    fwd_act: Activation | None = None,
    fwd_gate_act: Activation | None = None,
    fwd_state_act: Activation | None = None,
    fwd_mixed_layer_attr: ExtraAttr | None = None,
    fwd_lstm_cell_attr: ExtraAttr | None = None,
    bwd_mat_param_attr: ParamAttr | None = None,
    bwd_bias_param_attr: BiasAttr = None,
    bwd_inner_param_attr: ParamAttr | None = None,
    bwd_act: Activation | None = None,
    bwd_gate_act: Activation | None = None,
    bwd_state_act: Activation | None = None,
    bwd_mixed_layer_attr: ExtraAttr | None = None,
    bwd_lstm_cell_attr: ExtraAttr | None = None,
    last_seq_attr: ExtraAttr | None = None,
    first_seq_attr: ExtraAttr | None = None,
    concat_attr: ExtraAttr | None = None,
    concat_act: Activation | None = None,
) -> LayerOutput:
    """Concatenates a forward and a backward LSTM: all steps with `return_seq`, or else their final outputs."""
    name = name_for(name, "bidirectional_lstm")
    forward = simple_lstm(
        input,
        size,
        f"{name}_fw",
        False,
        fwd_mat_param_attr,
        fwd_bias_param_attr,
        fwd_inner_param_attr,
        fwd_act,
        fwd_gate_act,
        fwd_state_act,
        fwd_mixed_layer_attr,
        fwd_lstm_cell_attr,
    )
    backward = simple_lstm(
        input,
        size,
        f"{name}_bw",
        True,
        bwd_mat_param_attr,
        bwd_bias_param_attr,
        bwd_inner_param_attr,
        bwd_act,
        bwd_gate_act,
        bwd_state_act,
        bwd_mixed_layer_attr,
        bwd_lstm_cell_attr,
    )
    return _joined(name, forward, backward, return_seq, last_seq_attr, first_seq_attr, concat_attr, concat_act)


def bidirectional_gru(
    input: LayerOutput,
    size: int,
    name: str | None = None,
    return_seq: bool = False,
    fwd_mixed_param_attr: ParamAttr | None = None,
    fwd_mixed_bias_attr: BiasAttr = None,
    fwd_gru_param_attr: ParamAttr | None = None,
    fwd_gru_bias_attr: BiasAttr = None,
    fwd_act: Activation | None = None,
    fwd_gate_act: Activation | None = None,
    fwd_mixed_layer_attr: ExtraAttr | None = None,
    fwd_gru_cell_attr: ExtraAttr | None = None,
    bwd_mixed_param_attr: ParamAttr | None = None,
    bwd_mixed_bias_attr: BiasAttr = None,
    bwd_gru_param_attr: ParamAttr | None = None,
    bwd_gru_bias_attr: BiasAttr = None,
    bwd_act: Activation | None = None,
    bwd_gate_act: Activation | None = None,
    bwd_mixed_layer_attr: ExtraAttr | None = None,
    bwd_gru_cell_attr: ExtraAttr | None = None,
    last_seq_attr: ExtraAttr | None = None,
    first_seq_attr: ExtraAttr | None = None,
    concat_attr: ExtraAttr | None = None,
    concat_act: Activation | None = None,
) -> LayerOutput:
    """Concatenates a forward and a backward GRU: all steps with `return_seq`, or else their final outputs."""
    name = name_for(name, "bidirectional_gru")
    forward = simple_gru2(
        input,
        size,
        f"{name}_fw",
        False,
        fwd_mixed_param_attr,
        fwd_mixed_bias_attr,
        fwd_gru_param_attr,
        fwd_gru_bias_attr,
        fwd_act,
        fwd_gate_act,
        fwd_mixed_layer_attr,
        fwd_gru_cell_attr,
    )
    backward = simple_gru2(
        input,
        size,
        f"{name}_bw",
        True,
        bwd_mixed_param_attr,
        bwd_mixed_bias_attr,
        bwd_gru_param_attr,
        bwd_gru_bias_attr,
        bwd_act,
        bwd_gate_act,
        bwd_mixed_layer_attr,
        bwd_gru_cell_attr,
    )
    return _joined(name, forward, backward, return_seq, last_seq_attr, first_seq_attr, concat_attr, concat_act)


def _joined(
    name: str,
    forward: LayerOutput,
    backward: LayerOutput,
    every_step: bool,
    last_attr: ExtraAttr | None,
    first_attr: ExtraAttr | None,
    layer_attr: ExtraAttr | None,
    act: Activation | None,
) -> LayerOutput:
    """Concatenates the two directions: at every step, or only the step at which each direction ends."""
    if not every_step:
        forward = layer.last_seq(forward, name=f"{name}_fw_last", layer_attr=last_attr)
        backward = layer.first_seq(backward, name=f"{name}_bw_last", layer_attr=first_attr)
    return layer.concat([forward, backward], act=act, name=name, layer_attr=layer_attr)
