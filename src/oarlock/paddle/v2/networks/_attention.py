"""Attention: the sum of a sequence's steps, weighted by how well each matches a state."""

from oarlock.errors import ArgumentError
from oarlock.paddle.v2 import layer
from oarlock.paddle.v2._aliases import Activation
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerOutput, as_layer
from oarlock.paddle.v2.activation import SequenceSoftmax, Tanh
from oarlock.paddle.v2.attr import ParamAttr
from oarlock.paddle.v2.pooling import Sum

__all__ = ["dot_product_attention", "multi_head_attention", "simple_attention"]

_DOT_PRODUCT, _ADDITIVE = "dot-product attention", "additive attention"


def _require_one_size(a: LayerOutput, b: LayerOutput) -> None:
    if as_layer(a).size != as_layer(b).size:
        raise ArgumentError(f"'{a.name}' and '{b.name}' must have one size, but have {a.size} and {b.size}")


def _added(a: LayerOutput, b: LayerOutput, name: str, act: Activation | None = None) -> LayerOutput:
    return layer.mixed(input=[layer.identity_projection(a), layer.identity_projection(b)], name=name, act=act or Tanh())


def _attended(
    matches: LayerOutput, values: LayerOutput, param_attr: ParamAttr | None, name: str, suffix: str = ""
) -> LayerOutput:
    weights = layer.fc(matches, 1, SequenceSoftmax(), f"{name}_softmax{suffix}", param_attr, bias_attr=False)
    scaled = layer.scaling(input=values, weight=weights, name=f"{name}_scaling{suffix}")
    return layer.pooling(scaled, pooling_type=Sum(), name=f"{name}_pooling{suffix}")


def simple_attention(
    encoded_sequence: LayerOutput,
    encoded_proj: LayerOutput,
    decoder_state: LayerOutput,
    transform_param_attr: ParamAttr | None = None,
    softmax_param_attr: ParamAttr | None = None,
    weight_act: Activation | None = None,
    name: str | None = None,
) -> LayerOutput:
    """Additive attention. The weights are the softmax of weight_act(decoder_state W + encoded_proj) v."""
    _require_one_size(encoded_proj, decoder_state)
    name, size = name_for(name, "simple_attention"), encoded_proj.size
    query = layer.mixed(
        size, layer.full_matrix_projection(decoder_state, size, transform_param_attr), f"{name}_transform"
    )
    queries = layer.expand(query, encoded_sequence, name=f"{name}_expand")
    matches = _added(queries, encoded_proj, f"{name}_combine", weight_act)
    return _attended(matches, encoded_sequence, softmax_param_attr, name)


def dot_product_attention(
    encoded_sequence: LayerOutput,
    attended_sequence: LayerOutput,
    transformed_state: LayerOutput,
    softmax_param_attr: ParamAttr | None = None,
    name: str | None = None,
) -> LayerOutput:
    """Dot-product attention. The weights are the softmax of the dot products times one learned scalar."""
    _require_one_size(encoded_sequence, transformed_state)
    name = name_for(name, "dot_product_attention")
    query = layer.expand(transformed_state, encoded_sequence, name=f"{name}_expand")
    matches = layer.dot_prod(query, encoded_sequence, name=f"{name}_dot-product")
    return _attended(matches, attended_sequence, softmax_param_attr, name)


def multi_head_attention(
    query: LayerOutput,
    key: LayerOutput,
    value: LayerOutput,
    key_proj_size: int,
    value_proj_size: int,
    head_num: int,
    attention_type: str,
    softmax_param_attr: ParamAttr | None = None,
    name: str | None = None,
) -> LayerOutput:
    """Attention with `head_num` heads, whose results are concatenated. `query` has one row for each sample."""
    if attention_type not in (_DOT_PRODUCT, _ADDITIVE):
        raise ArgumentError(f"attention_type must be {_DOT_PRODUCT!r} or {_ADDITIVE!r}, but got {attention_type!r}")
    name = name_for(name, "multi_head_attention")

    def projected(x: LayerOutput, size: int, role: str) -> LayerOutput:
        return layer.mixed(size * head_num, layer.full_matrix_projection(x), f"{name}_{role}_proj")

    queries = layer.expand(projected(query, key_proj_size, "query"), key)
    keys, values = projected(key, key_proj_size, "key"), projected(value, value_proj_size, "value")

    def head(at: int) -> LayerOutput:
        sized = (queries, key_proj_size), (keys, key_proj_size), (values, value_proj_size)
        q, k, v = (layer.mixed(size, layer.identity_projection(x, at * size)) for x, size in sized)
        if attention_type == _ADDITIVE:
            matches = _added(q, k, f"{name}_combine_{at}")
        else:
            products = layer.dot_prod(q, k, name=f"{name}_dot-product_{at}")
            matches = layer.slope_intercept(
                products, name=f"{name}_dot-product_scaling_{at}", slope=key_proj_size**-0.5
            )
        return _attended(matches, v, softmax_param_attr, name, f"_{at}")

    return layer.concat([head(at) for at in range(head_num)])
