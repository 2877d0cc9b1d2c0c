"""SelectedRows: a matrix that is zero outside a few rows, such as the gradient of an embedding."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor


class SelectedRows(NamedTuple):
    """A row may be listed more than once, and then its values add up."""

    rows: Tensor
    values: Tensor
    height: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.height, *self.values.shape[1:])

    def merged(self) -> "SelectedRows":
        rows, places = torch.unique(self.rows, return_inverse=True)
        values = self.values.new_zeros((len(rows), *self.values.shape[1:])).index_add_(0, places, self.values)
        return SelectedRows(rows, values, self.height)

    def map(self, function: Callable[[Tensor], Tensor]) -> "SelectedRows":
        return SelectedRows(self.rows, function(self.values), self.height)

    def clone(self) -> "SelectedRows":
        return SelectedRows(self.rows.clone(), self.values.clone(), self.height)

    def dense(self) -> Tensor:
        return self.values.new_zeros(self.shape).index_add_(0, self.rows, self.values)


def dense(value: Tensor | SelectedRows) -> Tensor:
    return value.dense() if isinstance(value, SelectedRows) else value


def summed(terms: Sequence[Tensor | SelectedRows]) -> Tensor | SelectedRows:
    """A new value, which is sparse if every term is."""
    sparse = [term for term in terms if isinstance(term, SelectedRows)]
    others = [term for term in terms if isinstance(term, Tensor)]
    if not others:
        rows, values, heights = zip(*sparse)
        return SelectedRows(torch.cat(rows), torch.cat(values), heights[0])
    total = others[0] + others[1] if len(others) > 1 else others[0].clone()
    for term in others[2:]:
        total += term
    for each in sparse:
        total.index_add_(0, each.rows, each.values)
    return total
