"""`fluid.embedding` and `fluid.one_hot`, which append an axis where their twins in `layers` replace the last."""

from collections.abc import Sequence
from typing import Any

from oarlock.frontend.layers.common import apply
from oarlock.frontend.layers.dense import look_up
from oarlock.ir.variable import Variable


def embedding(
    input: Variable,
    size: Sequence[int],
    is_sparse: bool = False,
    is_distributed: bool = False,
    padding_idx: int | None = None,
    param_attr: Any = None,
    dtype: Any = "float32",
) -> Variable:
    """Ids of shape [...] give [..., size[1]]. The id `padding_idx` gives zeros."""
    return look_up("lookup_table_v2", input, size, is_sparse, is_distributed, padding_idx, param_attr, dtype)


def one_hot(input: Variable, depth: int | Variable, allow_out_of_range: bool = False) -> Variable:
    return apply("one_hot_v2", {"X": input}, {"depth": depth, "allow_out_of_range": allow_out_of_range})
