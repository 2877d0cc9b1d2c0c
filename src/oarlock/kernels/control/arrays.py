"""Tensor arrays and their gradients. Both are immutable, yet a loop's step costs the same however long they are."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from oarlock.ir.types import LoD
from oarlock.kernels.rows import SelectedRows, summed


class Element(NamedTuple):
    tensor: Tensor
    lod: LoD = ()


class TensorArray:
    """An immutable list of tensors.

    It is the first `length` items of a list that its earlier and later versions share.
    """

    __slots__ = ("_items", "length")

    def __init__(self, items: list[Element | None], length: int | None = None) -> None:
        self._items = items
        self.length = len(items) if length is None else length

    def __getitem__(self, index: int) -> Element:
        if not 0 <= index < self.length:
            raise ValueError(f"index {index} is out of range for an array of {self.length}")
        if (element := self._items[index]) is None:
            raise ValueError(f"nothing has been written at index {index} of the array")
        return element

    def __iter__(self) -> Iterator[Element]:
        return map(self.__getitem__, range(self.length))

    def written(self, index: int, element: Element) -> "TensorArray":
        if index < 0:
            raise ValueError(f"an array's index cannot be negative, but is {index}")
        # The empty array is a constant of the compiled program, and must not hold on to what one run appends.
        if 0 < index == self.length == len(self._items):
            self._items.append(element)
            return TensorArray(self._items, index + 1)
        items = self._items[: self.length] + [None] * (index + 1 - self.length)
        items[index] = element
        return TensorArray(items)

    def clone(self) -> "TensorArray":
        return TensorArray([each and Element(each.tensor.clone(), each.lod) for each in self._items[: self.length]])


class ArrayGradient:
    """A tensor array's gradient: a linked list of element gradients from the highest index down, the order of a
    backward loop.
    """

    __slots__ = ("gradient", "index", "rest")

    def __init__(self, index: int, gradient: Any, rest: Any) -> None:
        self.index, self.gradient, self.rest = index, gradient, rest

    def __iter__(self) -> Iterator[tuple[int, Tensor]]:
        link = self
        while link.index >= 0:
            yield link.index, link.gradient
            link = link.rest

    def extended(self, higher: Mapping[int, Tensor]) -> "ArrayGradient":
        return functools.reduce(lambda rest, index: ArrayGradient(index, higher[index], rest), sorted(higher), self)

    def cut(self, index: int) -> tuple[dict[int, Tensor], "ArrayGradient"]:
        """Splits it into the gradients at `index` and above, and those below."""
        higher, link = {}, self
        while link.index >= index:
            higher[link.index], link = link.gradient, link.rest
        return higher, link

    def plus(self, others: Sequence["ArrayGradient"]) -> "ArrayGradient":
        terms = [term for other in others for term in other]
        higher, lower = self.cut(min((index for index, _ in terms), default=self.index + 1))
        for index, gradient in terms:
            higher[index] = higher[index] + gradient if index in higher else gradient
        return lower.extended(higher)


ZERO_GRADIENT = ArrayGradient(-1, None, None)
Gradient = Tensor | SelectedRows | ArrayGradient | None  # None where no branch has written the variable


def zero_gradient(value: object) -> Gradient:
    """The zero gradient of a tensor, of an array, or of None, which stands for a variable that no branch wrote."""
    return torch.zeros_like(value) if isinstance(value, Tensor) else None if value is None else ZERO_GRADIENT


def total_gradient(terms: Sequence[Any]) -> Gradient:
    """The sum of gradients of any one value."""
    terms = [term for term in terms if term is not None]
    if len(terms) < 2:
        return next(iter(terms), None)
    if isinstance(terms[0], (Tensor, SelectedRows)):
        return summed(terms)
    # Only the longest may go unread.
    terms.sort(key=lambda term: term.index >= 0 and term.rest.index >= 0)
    return terms[-1].plus(terms[:-1])
