"""Convolution over a sequence."""

from typing import Any

from oarlock.paddle.v2 import layer
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerOutput

__all__ = ["sequence_conv_pool", "text_conv_pool"]


def sequence_conv_pool(
    input: LayerOutput,
    context_len: int,
    hidden_size: int,
    name: str | None = None,
    context_start: int | None = None,
    pool_type: Any = None,
    context_proj_layer_name: str | None = None,
    context_proj_param_attr: Any = False,
    fc_layer_name: str | None = None,
    fc_param_attr: Any = None,
    fc_bias_attr: Any = None,
    fc_act: Any = None,
    pool_bias_attr: Any = None,
    fc_attr: Any = None,
    context_attr: Any = None,
    pool_attr: Any = None,
) -> LayerOutput:
    name = name_for(name, "sequence_conv_pooling")
    context = layer.context_projection(input, context_len, context_start, context_proj_param_attr)
    windows = layer.mixed(input=context, name=context_proj_layer_name or f"{name}_conv_proj", layer_attr=context_attr)
    hidden_name = fc_layer_name or f"{name}_conv_fc"
    hidden = layer.fc(windows, hidden_size, fc_act, hidden_name, fc_param_attr, fc_bias_attr, fc_attr)
    return layer.pooling(hidden, pool_type, name, pool_bias_attr, layer_attr=pool_attr)


text_conv_pool = sequence_conv_pool
