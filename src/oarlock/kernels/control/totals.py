"""Accumulates, over a loop's steps, the gradient of a value that every step reads."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from oarlock.kernels.control.arrays import Gradient, total_gradient
from oarlock.kernels.math.gemm import gemm

_ENOUGH_ROWS = 512  # a product is efficient from here on, and waiting longer would only hold memory


class Factors(NamedTuple):
    """The product x.T @ d_out, not yet computed, so that the products of many steps can be done as one."""

    x: Tensor
    d_out: Tensor


class Total:
    def __init__(self) -> None:
        self._dense: Tensor | None = None
        self._terms: list[Any] = []
        self._factors: list[Factors] = []
        self._rows = 0

    def add(self, term: Any) -> None:
        if type(term) is Factors:
            self._factors.append(term)
            self._rows += term.x.shape[0]
            if self._rows >= _ENOUGH_ROWS:
                self._multiply()
        elif self._dense is not None:
            self._dense += term
        elif self._terms and isinstance(term, Tensor):
            self._dense = self._terms.pop() + term
        elif term is not None:
            self._terms.append(term)

    def result(self) -> Gradient:
        if self._factors:
            self._multiply()
        return total_gradient([self._dense, *self._terms])

    def _multiply(self) -> None:
        x, d_out = self._factors[0] if len(self._factors) == 1 else map(torch.cat, zip(*self._factors))
        self._factors, self._rows = [], 0
        self.add(gemm(x.t(), d_out))
