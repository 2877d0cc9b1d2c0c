"""The Transformer, its two stacks and their layers."""

import copy
from typing import Any

import numpy as np

from oarlock.eager.composites import additive_mask
from oarlock.errors import ArgumentError
from oarlock.frontend.default_dtype import get_default_dtype
from oarlock.frontend.dygraph.containers import LayerList
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.layers.common import without_gradient
from oarlock.frontend.layers.tensors import assign
from oarlock.frontend.parameters.attr import ParamAttr
from oarlock.ir.variable import Variable
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn._steps import cast
from oarlock.paddle.nn.layer.attention import MultiHeadAttention
from oarlock.paddle.nn.layer.common import Dropout, Linear
from oarlock.paddle.nn.layer.norm import LayerNorm

__all__ = [
    "Transformer", "TransformerDecoder", "TransformerDecoderLayer", "TransformerEncoder", "TransformerEncoderLayer",
]  # fmt: skip


def _for_each_part(attr: Any, count: int) -> list[Any]:
    if isinstance(attr, (list, tuple)):
        if len(attr) != count:
            raise ArgumentError(f"expected one ParamAttr or a list of {count}, but got {len(attr)}")
        return list(attr)
    attrs = [copy.copy(ParamAttr._to_attr(attr)) for _ in range(count)]
    for position, each in enumerate(attrs):
        if each and each.name:
            each.name += f"_{position}"
    return attrs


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
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        self._config = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        super().__init__()
        parts = len(self._attentions) + 1
        *attrs, last = zip(_for_each_part(weight_attr, parts), _for_each_part(bias_attr, parts))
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
        self, x: Variable, attention: Layer, norm: Layer, dropout: Layer, memory: Any, mask: Any, cache: Any
    ) -> Any:
        query = norm(x) if self.normalize_before else x
        memory = query if memory is None else memory
        out = attention(query, memory, memory, mask, cache)
        out, cache = (out, None) if cache is None else out
        return self._joined(x, dropout(out), norm), cache

    def _feed_forward(self, x: Variable, norm: Layer, dropout: Layer) -> Variable:
        hidden = self.activation(self.linear1(norm(x) if self.normalize_before else x))
        return self._joined(x, dropout(self.linear2(self.dropout(hidden))), norm)

    def _joined(self, x: Variable, change: Variable, norm: Layer) -> Variable:
        return x + change if self.normalize_before else norm(x + change)


class TransformerEncoderLayer(_Block):
    _attentions = ("self_attn",)

    def forward(self, src: Variable, src_mask: Any = None, cache: Any = None) -> Any:
        out, cache = self._attend(src, self.self_attn, self.norm1, self.dropout1, None, src_mask, cache)
        out = self._feed_forward(out, self.norm2, self.dropout2)
        return out if cache is None else (out, cache)

    def gen_cache(self, src: Variable) -> Any:
        return self.self_attn.gen_cache(src)


class TransformerDecoderLayer(_Block):
    _attentions = ("self_attn", "cross_attn")

    def forward(
        self, tgt: Variable, memory: Variable, tgt_mask: Any = None, memory_mask: Any = None, cache: Any = None
    ) -> Any:
        earlier, fixed = (None, None) if cache is None else cache
        out, earlier = self._attend(tgt, self.self_attn, self.norm1, self.dropout1, None, tgt_mask, earlier)
        out, fixed = self._attend(out, self.cross_attn, self.norm2, self.dropout2, memory, memory_mask, fixed)
        out = self._feed_forward(out, self.norm3, self.dropout3)
        return out if cache is None else (out, (earlier, fixed))

    def gen_cache(self, memory: Variable) -> Any:
        return self.self_attn.gen_cache(memory), self.cross_attn.gen_cache(
            memory, memory, MultiHeadAttention.StaticCache
        )


class _Stack(Layer):
    def _repeat(self, layer: Any, num_layers: int, norm: Any) -> None:
        self.layers = LayerList(type(layer)(**layer._config) if at else layer for at in range(num_layers))
        self.num_layers, self.norm = num_layers, norm

    def _run(self, x: Variable, cache: Any, *others: Any, **masks: Any) -> Any:
        masks = {name: additive_mask(mask, x.dtype) for name, mask in masks.items()}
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
    def __init__(self, encoder_layer: Layer, num_layers: int, norm: Any = None) -> None:
        super().__init__()
        self._repeat(encoder_layer, num_layers, norm)

    def forward(self, src: Variable, src_mask: Any = None, cache: Any = None) -> Any:
        return self._run(src, cache, src_mask=src_mask)

    def gen_cache(self, src: Variable) -> list[Any]:
        return [layer.gen_cache(src) for layer in self.layers]


class TransformerDecoder(_Stack):
    def __init__(self, decoder_layer: Layer, num_layers: int, norm: Any = None) -> None:
        super().__init__()
        self._repeat(decoder_layer, num_layers, norm)

    def forward(
        self, tgt: Variable, memory: Variable, tgt_mask: Any = None, memory_mask: Any = None, cache: Any = None
    ) -> Any:
        return self._run(tgt, cache, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def gen_cache(self, memory: Variable, do_zip: bool = False) -> list[Any]:
        caches = [layer.gen_cache(memory) for layer in self.layers]
        return list(zip(*caches)) if do_zip else caches


def _for_both_stacks(attr: Any) -> tuple[Any, Any]:
    """A list is for everything; or attention and the rest; or self-attention, cross-attention and the rest."""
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
        weight_attr: Any = None,
        bias_attr: Any = None,
        custom_encoder: Any = None,
        custom_decoder: Any = None,
    ) -> None:
        super().__init__()
        options = d_model, nhead, dim_feedforward, dropout, activation, attn_dropout, act_dropout, normalize_before
        encoding, decoding = zip(_for_both_stacks(weight_attr), _for_both_stacks(bias_attr))
        if custom_encoder is None:
            encoder = TransformerEncoderLayer(*options, *encoding)
            custom_encoder = TransformerEncoder(encoder, num_encoder_layers, LayerNorm(d_model))
        if custom_decoder is None:
            decoder = TransformerDecoderLayer(*options, *decoding)
            custom_decoder = TransformerDecoder(decoder, num_decoder_layers, LayerNorm(d_model))
        self.encoder, self.decoder, self.d_model, self.nhead = custom_encoder, custom_decoder, d_model, nhead

    def forward(
        self, src: Variable, tgt: Variable, src_mask: Any = None, tgt_mask: Any = None, memory_mask: Any = None
    ) -> Variable:
        memory = self.encoder(src, src_mask=additive_mask(src_mask, src.dtype))
        return self.decoder(
            tgt, memory, tgt_mask=additive_mask(tgt_mask, tgt.dtype), memory_mask=additive_mask(memory_mask, tgt.dtype)
        )

    def generate_square_subsequent_mask(self, length: int) -> Variable:
        mask = assign(np.triu(np.full((length, length), -np.inf, "float32"), 1))
        return without_gradient(cast(mask, get_default_dtype()))
