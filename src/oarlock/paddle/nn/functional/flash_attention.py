"""Scaled dot-product attention over tensors of shape [batch, length, heads, width]."""

import contextlib
import functools
from collections.abc import Iterator

from oarlock.eager import composites
from oarlock.ir.variable import Variable
from oarlock.paddle.nn._steps import Name, require_rank, size_of, transpose
from oarlock.paddle.nn.functional._dropout import dropout as drop
from oarlock.paddle.tensor import full, triu

__all__ = ["scaled_dot_product_attention", "sdp_kernel"]


def _attend(
    query: Variable, key: Variable, value: Variable, mask: Variable | None, p: float, causal: bool, training: bool
) -> tuple[Variable, Variable]:
    require_rank("attention", query, 4)
    if causal:
        future = triu(full([size_of(query, 1), size_of(key, 1)], float("-inf"), query.dtype), 1)
        mask = future if (own := composites.additive_mask(mask, query.dtype)) is None else own + future
    q, k, v = (transpose(each, 0, 2, 1, 3) for each in (query, key, value))
    dropout = functools.partial(drop, p=p, training=training)
    out, weights = composites.attention(q, k, v, query.shape[-1] ** -0.5, mask, dropout, bool(p and training))
    return transpose(out, 0, 2, 1, 3), weights


def scaled_dot_product_attention(
    query: Variable,
    key: Variable,
    value: Variable,
    attn_mask: Variable | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    training: bool = True,
    name: Name = None,
) -> Variable:
    """A mask of floats is added to the scores. `is_causal` hides from query i the keys after the i-th."""
    return _attend(query, key, value, attn_mask, dropout_p, is_causal, training)[0]


def flash_attention(
    query: Variable,
    key: Variable,
    value: Variable,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    training: bool = True,
    name: Name = None,
) -> tuple[Variable, Variable | None]:
    out, weights = _attend(query, key, value, None, dropout, causal, training)
    return out, weights if return_softmax else None


@contextlib.contextmanager
def sdp_kernel(
    enable_math: bool = False, enable_flash: bool = True, enable_mem_efficient: bool = True
) -> Iterator[None]:
    """Has no effect: it chooses among Paddle's kernels, which all compute the same."""
    yield
