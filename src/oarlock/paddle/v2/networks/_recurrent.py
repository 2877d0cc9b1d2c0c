"""LSTMs and GRUs, with the layers that feed them."""

from typing import Any

from oarlock.paddle.v2 import layer
from oarlock.paddle.v2._cells import cell_size
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerOutput

__all__ = [
    "bidirectional_gru", "bidirectional_lstm", "gru_group", "gru_unit", "lstmemory_group", "lstmemory_unit",
    "simple_gru", "simple_gru2", "simple_lstm",
]  # fmt: skip


def _projected(
    input: LayerOutput, size: int, name: str, param_attr: Any, bias_attr: Any, layer_attr: Any
) -> LayerOutput:
    return layer.mixed(size, layer.full_matrix_projection(input, size, param_attr), name, None, bias_attr, layer_attr)


def simple_lstm(
    input: LayerOutput,
    size: int,
    name: str | None = None,
    reverse: bool = False,
    mat_param_attr: Any = None,
    bias_param_attr: Any = None,
    inner_param_attr: Any = None,
    act: Any = None,
    gate_act: Any = None,
    state_act: Any = None,
    mixed_layer_attr: Any = None,
    lstm_cell_attr: Any = None,
) -> LayerOutput:
    name = name_for(name, "lstm")
    gates = _projected(input, 4 * size, f"lstm_transform_{name}", mat_param_attr, False, mixed_layer_attr)
    parameters = {"bias_attr": bias_param_attr, "param_attr": inner_param_attr}
    return layer.lstmemory(
        gates, name, size, reverse, act, gate_act, state_act, **parameters, layer_attr=lstm_cell_attr
    )


def lstmemory_unit(
    input: LayerOutput,
    out_memory: LayerOutput | None = None,
    name: str | None = None,
    size: int | None = None,
    param_attr: Any = None,
    act: Any = None,
    gate_act: Any = None,
    state_act: Any = None,
    input_proj_bias_attr: Any = None,
    input_proj_layer_attr: Any = None,
    lstm_bias_attr: Any = None,
    lstm_layer_attr: Any = None,
) -> LayerOutput:
    """One step, with its memories."""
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
    param_attr: Any = None,
    act: Any = None,
    gate_act: Any = None,
    state_act: Any = None,
    input_proj_bias_attr: Any = None,
    input_proj_layer_attr: Any = None,
    lstm_bias_attr: Any = None,
    lstm_layer_attr: Any = None,
) -> LayerOutput:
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
    gru_bias_attr: Any = None,
    gru_param_attr: Any = None,
    act: Any = None,
    gate_act: Any = None,
    gru_layer_attr: Any = None,
    naive: bool = False,
) -> LayerOutput:
    """One step, with its memory."""
    name, size = name_for(name, "gru_unit"), cell_size(input, 3, size)
    previous, step = layer.memory(name, size, boot_layer=memory_boot), layer.gru_step_naive if naive else layer.gru_step
    attrs = {"bias_attr": gru_bias_attr, "param_attr": gru_param_attr, "layer_attr": gru_layer_attr}
    return step(input, previous, size, name=name, act=act, gate_act=gate_act, **attrs)


def gru_group(
    input: LayerOutput,
    memory_boot: LayerOutput | None = None,
    size: int | None = None,
    name: str | None = None,
    reverse: bool = False,
    gru_bias_attr: Any = None,
    gru_param_attr: Any = None,
    act: Any = None,
    gate_act: Any = None,
    gru_layer_attr: Any = None,
    naive: bool = False,
) -> LayerOutput:
    name = name_for(name, "gru_group")

    def step(x: LayerOutput) -> LayerOutput:
        return gru_unit(x, memory_boot, size, name, gru_bias_attr, gru_param_attr, act, gate_act, gru_layer_attr, naive)

    return layer.recurrent_group(step, input, reverse, f"{name}_recurrent_group")


def simple_gru(
    input: LayerOutput,
    size: int,
    name: str | None = None,
    reverse: bool = False,
    mixed_param_attr: Any = None,
    mixed_bias_param_attr: Any = None,
    mixed_layer_attr: Any = None,
    gru_bias_attr: Any = None,
    gru_param_attr: Any = None,
    act: Any = None,
    gate_act: Any = None,
    gru_layer_attr: Any = None,
    naive: bool = False,
) -> LayerOutput:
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
    mixed_param_attr: Any = None,
    mixed_bias_attr: Any = None,
    gru_param_attr: Any = None,
    gru_bias_attr: Any = None,
    act: Any = None,
    gate_act: Any = None,
    mixed_layer_attr: Any = None,
    gru_cell_attr: Any = None,
) -> LayerOutput:
    """As `simple_gru`, but with `grumemory`, so its parameters have other names."""
    name = name_for(name, "simple_gru2")
    gates = _projected(input, 3 * size, f"{name}_transform", mixed_param_attr, mixed_bias_attr, mixed_layer_attr)
    return layer.grumemory(gates, size, name, reverse, act, gate_act, gru_bias_attr, gru_param_attr, gru_cell_attr)


def bidirectional_lstm(
    input: LayerOutput,
    size: int,
    name: str | None = None,
    return_seq: bool = False,
    fwd_mat_param_attr: Any = None,
    fwd_bias_param_attr: Any = None,
    fwd_inner_param_attr: Any = None,
    fwd_act: Any = None,
    fwd_gate_act: Any = None,
    fwd_state_act: Any = None,
    fwd_mixed_layer_attr: Any = None,
    fwd_lstm_cell_attr: Any = None,
    bwd_mat_param_attr: Any = None,
    bwd_bias_param_attr: Any = None,
    bwd_inner_param_attr: Any = None,
    bwd_act: Any = None,
    bwd_gate_act: Any = None,
    bwd_state_act: Any = None,
    bwd_mixed_layer_attr: Any = None,
    bwd_lstm_cell_attr: Any = None,
    last_seq_attr: Any = None,
    first_seq_attr: Any = None,
    concat_attr: Any = None,
    concat_act: Any = None,
) -> LayerOutput:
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
    fwd_mixed_param_attr: Any = None,
    fwd_mixed_bias_attr: Any = None,
    fwd_gru_param_attr: Any = None,
    fwd_gru_bias_attr: Any = None,
    fwd_act: Any = None,
    fwd_gate_act: Any = None,
    fwd_mixed_layer_attr: Any = None,
    fwd_gru_cell_attr: Any = None,
    bwd_mixed_param_attr: Any = None,
    bwd_mixed_bias_attr: Any = None,
    bwd_gru_param_attr: Any = None,
    bwd_gru_bias_attr: Any = None,
    bwd_act: Any = None,
    bwd_gate_act: Any = None,
    bwd_mixed_layer_attr: Any = None,
    bwd_gru_cell_attr: Any = None,
    last_seq_attr: Any = None,
    first_seq_attr: Any = None,
    concat_attr: Any = None,
    concat_act: Any = None,
) -> LayerOutput:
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


def _joined(name: str, forward: LayerOutput, backward: LayerOutput, every_step: bool, *options: Any) -> LayerOutput:
    """All their steps, or the one where each ends."""
    last_attr, first_attr, layer_attr, act = options
    if not every_step:
        forward = layer.last_seq(forward, name=f"{name}_fw_last", layer_attr=last_attr)
        backward = layer.first_seq(backward, name=f"{name}_bw_last", layer_attr=first_attr)
    return layer.concat([forward, backward], act=act, name=name, layer_attr=layer_attr)
