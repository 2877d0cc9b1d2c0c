"""Transformer layers with the parameters of Paddle's fused GPU kernels, built from ordinary operators."""

import functools

from oarlock.eager import composites
from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.frontend.parameters.initializers import Constant
from oarlock.ir.aliases import OneOrMany
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer.transformer import _convert_param_attr_to_list

__all__ = ["FusedFeedForward", "FusedMultiHeadAttention", "FusedTransformerEncoderLayer"]

Norm = tuple[Variable | None, Variable | None]  # a layer norm's scale and bias


class _Residual(Layer):
    """A block with a layer norm either before it or after its residual sum."""

    def __init__(self, width: int, epsilon: float, nranks: int, ring_id: int) -> None:
        if nranks != 1 or ring_id != -1:
            raise UnsupportedError(f"{type(self).__name__} cannot be split among workers")
        super().__init__()
        self._width, self._epsilon = width, epsilon

    def _linear(
        self, shape: list[int], bias_shape: list[int], weight_attr: ParamAttrLike, bias_attr: ParamAttrLike
    ) -> tuple[Variable, Variable]:
        return self.create_parameter(shape, weight_attr), self.create_parameter(bias_shape, bias_attr, is_bias=True)

    def _norm(self, is_used: bool, scale_attr: ParamAttrLike, bias_attr: ParamAttrLike) -> Norm:
        if not is_used:
            return None, None
        scale = self.create_parameter([self._width], scale_attr, default_initializer=Constant(1.0))
        return scale, self.create_parameter([self._width], bias_attr, is_bias=True)

    def _normalized(self, x: Variable, is_used: bool, scale: Variable | None, bias: Variable | None) -> Variable:
        return F.layer_norm(x, self._width, scale, bias, self._epsilon) if is_used else x

    def _dropped(self, x: Variable, rate: float) -> Variable:
        return F.dropout(x, rate, training=self.training)


class FusedMultiHeadAttention(_Residual):
    """Self-attention with its residual connection and layer norm. As in Paddle, `key` and `value` are not read.

    Raises: for `need_weights`, and for splitting it among workers.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout_rate: float = 0.5,
        attn_dropout_rate: float = 0.5,
        kdim: int | None = None,
        vdim: int | None = None,
        normalize_before: bool = False,
        need_weights: bool = False,
        qkv_weight_attr: ParamAttrLike = None,
        qkv_bias_attr: ParamAttrLike = None,
        linear_weight_attr: ParamAttrLike = None,
        linear_bias_attr: ParamAttrLike = None,
        pre_ln_scale_attr: ParamAttrLike = None,
        pre_ln_bias_attr: ParamAttrLike = None,
        ln_scale_attr: ParamAttrLike = None,
        ln_bias_attr: ParamAttrLike = None,
        epsilon: float = 1e-5,
        nranks: int = 1,
        ring_id: int = -1,
        name: str | None = None,
    ) -> None:
        if min(embed_dim, num_heads) < 1 or embed_dim % num_heads:
            raise ArgumentError(f"{embed_dim} features cannot be split among {num_heads} heads")
        if need_weights:
            raise UnsupportedError("FusedMultiHeadAttention gives no weights; nn.MultiHeadAttention does")
        super().__init__(embed_dim, epsilon, nranks, ring_id)
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.dropout_rate, self.attn_dropout_rate = dropout_rate, attn_dropout_rate
        self.normalize_before = normalize_before
        heads, width = [3, num_heads, self.head_dim], [embed_dim]
        self.qkv_weight, self.qkv_bias = self._linear(heads + width, heads, qkv_weight_attr, qkv_bias_attr)
        self.linear_weight, self.linear_bias = self._linear(width * 2, width, linear_weight_attr, linear_bias_attr)
        self.pre_ln_scale, self.pre_ln_bias = self._norm(normalize_before, pre_ln_scale_attr, pre_ln_bias_attr)
        self.ln_scale, self.ln_bias = self._norm(not normalize_before, ln_scale_attr, ln_bias_attr)

    def forward(
        self,
        query: Variable,
        key: Variable | None = None,
        value: Variable | None = None,
        attn_mask: Variable | None = None,
        cache: Variable | None = None,
    ) -> Variable | tuple[Variable, Variable]:
        """`cache` stacks the earlier keys and values, as [2, batch, heads, steps, size], and is returned extended."""
        x = self._normalized(query, self.normalize_before, self.pre_ln_scale, self.pre_ln_bias)
        x = tensor.matmul(x, self.qkv_weight.reshape([-1, self.embed_dim]), transpose_y=True)
        x = x.reshape([0, 0, 3, self.num_heads, self.head_dim])
        queries, keys, values = tensor.unstack(
            (x if self.qkv_bias is None else x + self.qkv_bias).transpose([2, 0, 3, 1, 4])
        )
        if cache is not None:
            cache = tensor.concat([cache, tensor.stack([keys, values])], 3)
            keys, values = tensor.unstack(cache)
        scale, drops = self.head_dim**-0.5, self.training and self.attn_dropout_rate > 0
        dropout = functools.partial(self._dropped, rate=self.attn_dropout_rate)
        x, _ = composites.attention(queries, keys, values, scale, attn_mask, dropout, drops)
        x = F.linear(x.transpose([0, 2, 1, 3]).reshape([0, 0, self.embed_dim]), self.linear_weight, self.linear_bias)
        x = query + self._dropped(x, self.dropout_rate)
        x = self._normalized(x, not self.normalize_before, self.ln_scale, self.ln_bias)
        return x if cache is None else (x, cache)


class FusedFeedForward(_Residual):
    """Two linear layers with their residual connection and layer norm.

    Raises: for splitting it among workers.
    """

    def __init__(
        self,
        d_model: int,
        dim_feedforward: int,
        dropout_rate: float = 0.1,
        epsilon: float = 1e-5,
        activation: str = "relu",
        act_dropout_rate: float | None = None,
        normalize_before: bool = False,
        linear1_weight_attr: ParamAttrLike = None,
        linear1_bias_attr: ParamAttrLike = None,
        linear2_weight_attr: ParamAttrLike = None,
        linear2_bias_attr: ParamAttrLike = None,
        ln1_scale_attr: ParamAttrLike = None,
        ln1_bias_attr: ParamAttrLike = None,
        ln2_scale_attr: ParamAttrLike = None,
        ln2_bias_attr: ParamAttrLike = None,
        nranks: int = 1,
        ring_id: int = -1,
        name: str | None = None,
    ) -> None:
        super().__init__(d_model, epsilon, nranks, ring_id)
        self._act_method, self._normalize_before, self._dropout_rate = activation, normalize_before, dropout_rate
        self._act_dropout_rate = dropout_rate if act_dropout_rate is None else act_dropout_rate
        outer, inner = [d_model], [dim_feedforward]
        self._linear1_weight, self._linear1_bias = self._linear(
            outer + inner, inner, linear1_weight_attr, linear1_bias_attr
        )
        self._linear2_weight, self._linear2_bias = self._linear(
            inner + outer, outer, linear2_weight_attr, linear2_bias_attr
        )
        self._ln1_scale, self._ln1_bias = self._norm(normalize_before, ln1_scale_attr, ln1_bias_attr)
        self._ln2_scale, self._ln2_bias = self._norm(not normalize_before, ln2_scale_attr, ln2_bias_attr)

    def forward(self, src: Variable, cache: object = None) -> Variable:
        x = self._normalized(src, self._normalize_before, self._ln1_scale, self._ln1_bias)
        x = getattr(F, self._act_method)(F.linear(x, self._linear1_weight, self._linear1_bias))
        x = F.linear(self._dropped(x, self._act_dropout_rate), self._linear2_weight, self._linear2_bias)
        x = src + self._dropped(x, self._dropout_rate)
        return self._normalized(x, not self._normalize_before, self._ln2_scale, self._ln2_bias)


class FusedTransformerEncoderLayer(Layer):
    """Computes what `nn.TransformerEncoderLayer` does. Each attribute may be a pair, for its two blocks."""

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout_rate: float = 0.1,
        activation: str = "relu",
        attn_dropout_rate: float | None = None,
        act_dropout_rate: float | None = None,
        normalize_before: bool = False,
        weight_attr: OneOrMany[ParamAttrLike] = None,
        bias_attr: OneOrMany[ParamAttrLike] = None,
    ) -> None:
        super().__init__()
        first, second = zip(_convert_param_attr_to_list(weight_attr, 2), _convert_param_attr_to_list(bias_attr, 2))
        rates = dropout_rate, dropout_rate if attn_dropout_rate is None else attn_dropout_rate
        self.normalize_before = normalize_before
        self.fused_attn = FusedMultiHeadAttention(
            d_model, nhead, *rates, None, None, normalize_before, False, *first * 4
        )
        options = dropout_rate, 1e-5, activation, act_dropout_rate, normalize_before
        self.ffn = FusedFeedForward(d_model, dim_feedforward, *options, *second * 2)

    def forward(
        self, src: Variable, src_mask: Variable | None = None, cache: Variable | None = None
    ) -> Variable | tuple[Variable, Variable]:
        attended = self.fused_attn(src, attn_mask=src_mask, cache=cache)
        return self.ffn(attended) if cache is None else (self.ffn(attended[0]), attended[1])
