"""Attention between chosen pairs of positions."""

from oarlock.ir.variable import Variable
from oarlock.paddle.nn._steps import Name, cast, indicator, matmul, require_rank, reshape, size_of, unsqueeze
from oarlock.paddle.nn.functional.activation import softmax
from oarlock.paddle.tensor import arange, put_along_axis, searchsorted, zeros

__all__ = ["sparse_attention"]


def sparse_attention(
    query: Variable,
    key: Variable,
    value: Variable,
    sparse_csr_offset: Variable,
    sparse_csr_columns: Variable,
    key_padding_mask: Variable | None = None,
    attn_mask: Variable | None = None,
    name: Name = None,
) -> Variable:
    """Attends where each head's CSR pattern has an entry and neither mask is 0. Inputs are [batch, heads, length, -].

    Differs: It runs on any device, and computes all the scores, so it saves no memory.
    """
    require_rank("sparse_attention", query, 4)
    length, columns = size_of(query, 2), cast(sparse_csr_columns, "int64")
    entries = columns * 0 + arange(size_of(columns, 2))
    rows = searchsorted(cast(sparse_csr_offset, "int64"), entries, right=True) - 1
    # Entries past a head's last offset fall in an extra row.
    cells = zeros([size_of(query, 0), size_of(query, 1), (length + 1) * length], query.dtype)
    allowed = reshape(put_along_axis(cells, rows * length + columns, 1.0, 2), [0, 0, -1, length])[:, :, :-1]
    if key_padding_mask is not None:
        allowed = allowed * indicator(unsqueeze(key_padding_mask, 1, 2) != 0, query)
    if attn_mask is not None:
        allowed = allowed * indicator(attn_mask != 0, query)
    scores = matmul(query, key, transpose_y=True) * query.shape[-1] ** -0.5
    return matmul(softmax(scores + (allowed - 1) * 1e9) * allowed, value)
