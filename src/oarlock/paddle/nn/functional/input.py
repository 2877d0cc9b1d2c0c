"""Turning ids into vectors."""

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import apply, without_gradient
from oarlock.ir.aliases import IntOrTensor
from oarlock.ir.variable import Variable
from oarlock.paddle.nn._steps import Name, require_rank, unary

__all__ = ["embedding", "one_hot"]


def padding_row(padding_idx: int | None, rows: int) -> int:
    if rows < 0 and padding_idx is not None and padding_idx >= 0:  # the table's size is unknown
        return padding_idx
    if padding_idx is not None and not -rows <= padding_idx < rows:
        raise ArgumentError(f"padding_idx must be from {-rows} to {rows - 1}, but got {padding_idx}")
    return -1 if padding_idx is None else padding_idx % rows


def embedding(
    x: Variable, weight: Variable, padding_idx: int | None = None, sparse: bool = False, name: Name = None
) -> Variable:
    require_rank("embedding's weight", weight, 2)
    attrs = {"padding_idx": padding_row(padding_idx, weight.spec.shape[0]), "is_sparse": sparse}
    return apply("lookup_table_v2", {"W": weight, "Ids": x}, attrs, name, layer="embedding")


def one_hot(x: Variable, num_classes: IntOrTensor, name: Name = None) -> Variable:
    return without_gradient(unary("one_hot_v2", x, name, depth=num_classes))
