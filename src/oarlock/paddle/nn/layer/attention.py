"""Attention with several heads."""

import collections
import functools
from typing import Any

from oarlock.eager import composites
from oarlock.errors import ArgumentError
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.layers.tensors import fill_constant_batch_size_like
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn._steps import reshape, transpose
from oarlock.paddle.nn.layer.common import Linear

__all__ = ["MultiHeadAttention"]


class MultiHeadAttention(Layer):
    """Multi-head scaled dot-product attention.

    For decoding, a `Cache` holds the keys and values of the earlier steps, and a `StaticCache` those of an input that
    does not change, such as the encoder's output.
    """

    Cache = collections.namedtuple("Cache", ["k", "v"])
    StaticCache = collections.namedtuple("StaticCache", ["k", "v"])

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        kdim: int | None = None,
        vdim: int | None = None,
        need_weights: bool = False,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
    ) -> None:
        super().__init__()
        if min(embed_dim, num_heads) < 1 or embed_dim % num_heads:
            raise ArgumentError(f"{embed_dim} features cannot be split among {num_heads} heads")
        self.embed_dim, self.kdim, self.vdim = embed_dim, kdim or embed_dim, vdim or embed_dim
        self.num_heads, self.head_dim = num_heads, embed_dim // num_heads
        self.dropout, self.need_weights = dropout, need_weights
        sizes = embed_dim, self.kdim, self.vdim, embed_dim
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (
            Linear(size, embed_dim, weight_attr, bias_attr) for size in sizes
        )

    def _split_heads(self, x: Variable) -> Variable:
        return transpose(reshape(x, [0, 0, self.num_heads, self.head_dim]), 0, 2, 1, 3)

    def _prepare_qkv(
        self, query: Variable, key: Variable, value: Variable, cache: "Cache | StaticCache | None" = None
    ) -> tuple[Any, ...]:
        """Returns the queries, keys and values of each head, and the new cache if one was given."""
        queries = self._split_heads(self.q_proj(query))
        keys, values = cache if isinstance(cache, self.StaticCache) else self.compute_kv(key, value)
        if isinstance(cache, self.Cache):
            keys, values = cache = self.Cache(
                *(call("concat", {"X": list(pair)}, {"axis": 2}) for pair in zip(cache, (keys, values)))
            )
        return (queries, keys, values) if cache is None else (queries, keys, values, cache)

    def compute_kv(self, key: Variable, value: Variable) -> tuple[Variable, Variable]:
        return self._split_heads(self.k_proj(key)), self._split_heads(self.v_proj(value))

    def gen_cache(self, key: Variable, value: Any = None, type: Any = Cache) -> Any:
        if type is self.StaticCache:
            return self.StaticCache(*self.compute_kv(key, value))
        if value is not None:
            return self.Cache(key, value)
        shape = [-1, self.num_heads, 0, self.head_dim]
        return self.Cache(*(fill_constant_batch_size_like(key, shape, key.dtype, 0) for _ in range(2)))

    def forward(
        self,
        query: Variable,
        key: Variable | None = None,
        value: Variable | None = None,
        attn_mask: Variable | None = None,
        cache: "Cache | StaticCache | None" = None,
    ) -> Any:
        """Returns the output, then the attention weights if `need_weights`, and the new cache if one was given."""
        prepared = self._prepare_qkv(query, query if key is None else key, query if value is None else value, cache)
        queries, keys, values = prepared[:3]
        dropout = functools.partial(F.dropout, p=self.dropout, training=self.training)
        drops = bool(self.dropout and self.training)
        mixed, weights = composites.attention(queries, keys, values, self.head_dim**-0.5, attn_mask, dropout, drops)
        out = self.out_proj(reshape(transpose(mixed, 0, 2, 1, 3), [0, 0, self.num_heads * self.head_dim]))
        extras = [weights] * bool(self.need_weights) + list(prepared[3:])
        return (out, *extras) if extras else out
