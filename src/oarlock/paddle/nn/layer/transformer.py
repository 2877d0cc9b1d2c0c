"""The Transformer, its two stacks and their layers."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.eager.composites import additive_mask
from oarlock.errors import ArgumentError
from oarlock.frontend.default_dtype import get_default_dtype
from oarlock.frontend.dygraph.containers import LayerList
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.layers.common import without_gradient
from oarlock.frontend.layers.tensors import assign
from oarlock.frontend.parameters.attr import ParamAttr, ParamAttrLike
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.types import as_dtype
from oarlock.ir.variable import Variable
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn._steps import cast
from oarlock.paddle.nn.layer.attention import MultiHeadAttention
from oarlock.paddle.nn.layer.common import Dropout, Linear
from oarlock.paddle.nn.layer.norm import LayerNorm

__all__ = [
    "MultiHeadAttention", "Transformer", "TransformerDecoder", "TransformerDecoderLayer", "TransformerEncoder",
    "TransformerEncoderLayer",
]  # fmt: skip


PartAttrs = ParamAttrLike | Sequence[ParamAttrLike]  # one for the whole layer, or one for each of its parts
_Cache = MultiHeadAttention.Cache | MultiHeadAttention.StaticCache
_DecoderCache = tuple[_Cache, _Cache]  # of the self-attention and the cross-attention


def _convert_param_attr_to_list(param_attr: PartAttrs, n: int) -> list[ParamAttrLike]:
    """Returns an attribute for each of `n` parts. A single name gets the part's number."""
    if isinstance(param_attr, (list, tuple)):
        if len(param_attr) != n:
            raise ArgumentError(f"expected one ParamAttr or a list of {n}, but got {len(param_attr)}")
        return list(map(ParamAttr._to_attr, param_attr))
    attrs = [copy.copy(ParamAttr._to_attr(param_attr)) for _ in range(n)]
    for position, each in enumerate(attrs):
        if each and each.name:
            each.name += f"_{position}"
    return attrs


def _convert_attention_mask(attn_mask: Variable | None, dtype: DTypeLike) -> Variable | None:
    return additive_mask(attn_mask, as_dtype(dtype))


class _Block(Layer):
    """Attentions and then a feed-forward network, each with a residual, dropout and a layer norm."""

    _attentions: tuple[str, ...]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: PartAttrs = None,
        bias_attr: PartAttrs = None,
    ) -> None:
        self._config = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        super().__init__()
        parts = len(self._attentions) + 1
        *attrs, last = zip(
            _convert_param_attr_to_list(weight_attr, parts), _convert_param_attr_to_list(bias_attr, parts)
        )
        rate = dropout if attn_dropout is None else attn_dropout
        for name, (weight, bias) in zip(self._attentions, attrs):
            self.add_sublayer(name, MultiHeadAttention(d_model, nhead, rate, weight_attr=weight, bias_attr=bias))
        self.linear1 = Linear(d_model, dim_feedforward, *last)
        self.dropout = Dropout(dropout if act_dropout is None else act_dropout)
        self.linear2 = Linear(dim_feedforward, d_model, *last)
        for part in range(1, parts + 1):
            self.add_sublayer(f"norm{part}", LayerNorm(d_model))
        for part in range(1, parts + 1):
            self.add_sublayer(f"dropout{part}", Dropout(dropout))
        self.normalize_before, self.activation = normalize_before, getattr(F, activation)

    def _attend(
        self,
        x: Variable,
        attention: Layer,
        norm: Layer,
        dropout: Layer,
        memory: Variable | None,
        mask: Variable | None,
        cache: _Cache | None,
    ) -> tuple[Variable, _Cache | None]:
        query = norm(x) if self.normalize_before else x
        memory = query if memory is None else memory
        mask = _convert_attention_mask(mask, x.dtype)
        if cache is None:  # a subclass's attention may take none
            out = attention(query, memory, memory, mask)
        else:
            out, cache = attention(query, memory, memory, mask, cache)
        return self._add_residual(x, dropout(out), norm), cache

    def _feed_forward(self, x: Variable, norm: Layer, dropout: Layer) -> Variable:
        hidden = self.activation(self.linear1(norm(x) if self.normalize_before else x))
        return self._add_residual(x, dropout(self.linear2(self.dropout(hidden))), norm)

    def _add_residual(self, x: Variable, change: Variable, norm: Layer) -> Variable:
        return x + change if self.normalize_before else norm(x + change)


class TransformerEncoderLayer(_Block):
    _attentions = ("self_attn",)

    def forward(self, src: Variable, src_mask: Variable | None = None, cache: _Cache | None = None) -> Any:
        out, cache = self._attend(src, self.self_attn, self.norm1, self.dropout1, None, src_mask, cache)
        out = self._feed_forward(out, self.norm2, self.dropout2)
        return out if cache is None else (out, cache)

    def gen_cache(self, src: Variable) -> _Cache:
        return self.self_attn.gen_cache(src)


class TransformerDecoderLayer(_Block):
    _attentions = ("self_attn", "cross_attn")

    def forward(
        self,
        tgt: Variable,
        memory: Variable,
        tgt_mask: Variable | None = None,
        memory_mask: Variable | None = None,
        cache: _DecoderCache | None = None,
    ) -> Any:
        earlier, fixed = (None, None) if cache is None else cache
        out, earlier = self._attend(tgt, self.self_attn, self.norm1, self.dropout1, None, tgt_mask, earlier)
        out, fixed = self._attend(out, self.cross_attn, self.norm2, self.dropout2, memory, memory_mask, fixed)
        out = self._feed_forward(out, self.norm3, self.dropout3)
        return out if cache is None else (out, (earlier, fixed))

    def gen_cache(self, memory: Variable) -> _DecoderCache:
        return self.self_attn.gen_cache(memory), self.cross_attn.gen_cache(
            memory, memory, MultiHeadAttention.StaticCache
        )


class _Stack(Layer):
    def _repeat(self, layer: Layer, num_layers: int, norm: Layer | None) -> None:
        self.layers = LayerList(type(layer)(**layer._config) if at else layer for at in range(num_layers))
        self.num_layers, self.norm = num_layers, norm

    def _run(
        self, x: Variable, cache: Sequence[_Cache | _DecoderCache] | None, *others: Variable, **masks: Variable | None
    ) -> Any:
        masks = {name: _convert_attention_mask(mask, x.dtype) for name, mask in masks.items()}
        caches = []
        for position, layer in enumerate(self.layers):
            if cache is None:
                x = layer(x, *others, **masks)
            else:
                x, new = layer(x, *others, **masks, cache=cache[position])
                caches.append(new)
        x = x if self.norm is None else self.norm(x)
        return x if cache is None else (x, caches)


class TransformerEncoder(_Stack):
    def __init__(self, encoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__()
        self._repeat(encoder_layer, num_layers, norm)

    def forward(self, src: Variable, src_mask: Variable | None = None, cache: Sequence[_Cache] | None = None) -> Any:
        return self._run(src, cache, src_mask=src_mask)

    def gen_cache(self, src: Variable) -> list[_Cache]:
        return [layer.gen_cache(src) for layer in self.layers]


class TransformerDecoder(_Stack):
    def __init__(self, decoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__()
        self._repeat(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Variable,
        memory: Variable,
        tgt_mask: Variable | None = None,
        memory_mask: Variable | None = None,
        cache: Sequence[_DecoderCache] | None = None,
    ) -> Any:
        return self._run(tgt, cache, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def gen_cache(self, memory: Variable, do_zip: bool = False) -> list[Any]:
        caches = [layer.gen_cache(memory) for layer in self.layers]
        return list(zip(*caches)) if do_zip else caches


def _encoder_and_decoder_attrs(attr: PartAttrs) -> tuple[PartAttrs, PartAttrs]:
    """Splits a Transformer's attributes between its encoder and decoder layers.

    A list of one covers everything. Two cover attention and the feed-forward network. Three cover self-attention,
    cross-attention and the feed-forward network.
    """
    if not isinstance(attr, (list, tuple)):
        return attr, attr
    if len(attr) not in (1, 2, 3):
        raise ArgumentError(f"expected one ParamAttr or a list of up to 3, but got {len(attr)}")
    return [attr[0], attr[-1]], [attr[0], attr[len(attr) == 3], attr[-1]]


class Transformer(Layer):
    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: PartAttrs = None,
        bias_attr: PartAttrs = None,
        custom_encoder: Layer | None = None,
        custom_decoder: Layer | None = None,
    ) -> None:
        super().__init__()
        options = d_model, nhead, dim_feedforward, dropout, activation, attn_dropout, act_dropout, normalize_before
        encoding, decoding = zip(_encoder_and_decoder_attrs(weight_attr), _encoder_and_decoder_attrs(bias_attr))
        if custom_encoder is None:
            encoder = TransformerEncoderLayer(*options, *encoding)
            custom_encoder = TransformerEncoder(encoder, num_encoder_layers, LayerNorm(d_model))
        if custom_decoder is None:
            decoder = TransformerDecoderLayer(*options, *decoding)
            custom_decoder = TransformerDecoder(decoder, num_decoder_layers, LayerNorm(d_model))
        self.encoder, self.decoder, self.d_model, self.nhead = custom_encoder, custom_decoder, d_model, nhead

    def forward(
        self,
        src: Variable,
        tgt: Variable,
        src_mask: Variable | None = None,
        tgt_mask: Variable | None = None,
        memory_mask: Variable | None = None,
    ) -> Variable:
        memory = self.encoder(src, src_mask=_convert_attention_mask(src_mask, src.dtype))
        return self.decoder(
            tgt,
            memory,
            tgt_mask=_convert_attention_mask(tgt_mask, tgt.dtype),
            memory_mask=_convert_attention_mask(memory_mask, tgt.dtype),
        )

    def generate_square_subsequent_mask(self, length: int) -> Variable:
        mask = assign(np.triu(np.full((length, length), -np.inf, "float32"), 1))
        return without_gradient(cast(mask, get_default_dtype()))
