"""Jacobians and Hessians, whose rows are computed when they are first read."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.errors import ArgumentError, OutOfRangeError
from oarlock.frontend import backward
from oarlock.frontend.dygraph.base import grad
from oarlock.frontend.mode import in_dygraph_mode
from oarlock.ir.aliases import OneOrMany
from oarlock.ir.variable import Variable
from oarlock.paddle.tensor.creation import zeros_like
from oarlock.paddle.tensor.manipulation import reshape, stack

__all__ = ["Hessian", "Jacobian", "hessian", "jacobian"]


class Jacobian:
    """The derivatives of `ys` by `xs`, with the axes of `ys` first. It can be indexed, and used as a tensor."""

    shape: list[int]

    def __init__(self, ys: "Variable | Jacobian", xs: Variable, is_batched: bool = False) -> None:
        self._ys, self._xs = ys._evaluate_all() if isinstance(ys, Jacobian) else ys, xs
        self._axis = axis = int(is_batched)  # the one that runs over the rows
        for name, each in (("xs", xs), ("ys", ys)):
            if len(each.shape) - axis not in (0, 1):
                raise ArgumentError(f"{name} must have {axis} or {axis + 1} axes, but has shape {list(each.shape)}")
        self.shape = [*xs.shape[:axis], *ys.shape[axis:], *xs.shape[axis:]]
        self._rows: dict[int | None, Variable] = {}

    def _row(self, index: int | None) -> Variable:
        if index not in self._rows:
            y = self._ys if index is None else self._ys[(slice(None),) * self._axis + (index,)]
            found: Sequence[Variable | None]
            if in_dygraph_mode():
                found = grad(y, self._xs, create_graph=True, allow_unused=True)
            else:
                found = backward.gradients(y, self._xs)
            self._rows[index] = zeros_like(self._xs) if found[0] is None else found[0]
        return self._rows[index]

    def __getitem__(self, indexes: int | slice | Sequence[int | slice]) -> Variable:
        items, axis = list(indexes) if isinstance(indexes, Sequence) else [indexes], self._axis
        if len(items) > len(self.shape) or not all(isinstance(each, (int, slice)) for each in items):
            raise OutOfRangeError(f"a Jacobian of shape {self.shape} takes up to {len(self.shape)} integers or slices")
        if len(self._ys.shape) == axis:
            return self._row(None)[tuple(items)]
        items += [slice(None)] * (len(self.shape) - len(items))
        rows = range(self.shape[axis])[items[axis]]
        items[axis] = 0 if isinstance(rows, int) else slice(None)
        return stack(list(map(self._row, [rows] if isinstance(rows, int) else rows)), axis)[tuple(items)]

    def _evaluate_all(self) -> Variable:
        return self[:] if self.shape else self._row(None)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._evaluate_all(), name)


def _operator(name: str) -> Callable[[Jacobian, object], Variable]:
    def method(self: Jacobian, other: object) -> Variable:
        return getattr(self._evaluate_all(), name)(other._evaluate_all() if isinstance(other, Jacobian) else other)

    return method


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Jacobian, f"__{_name}__", _operator(f"__{_name}__"))


class Hessian(Jacobian):
    """The Jacobian of a gradient."""


def _blocks(kind: type[Jacobian], ys: Any, xs: OneOrMany[Variable], batch_axis: int | None) -> Any:
    if batch_axis not in (None, 0):
        raise ArgumentError(f"batch_axis must be None or 0, but got {batch_axis!r}")
    if isinstance(ys, Sequence):
        return tuple(_blocks(kind, y, xs, batch_axis) for y in ys)
    if isinstance(xs, Sequence):
        return tuple(_blocks(kind, ys, x, batch_axis) for x in xs)
    return kind(ys, xs, batch_axis is not None)


def jacobian(ys: OneOrMany[Variable], xs: OneOrMany[Variable], batch_axis: int | None = None) -> Any:
    """A `Jacobian`, or a tuple with one for each of `ys`, each of which is a tuple with one for each of `xs`."""
    return _blocks(Jacobian, ys, xs, batch_axis)


def hessian(ys: Variable, xs: OneOrMany[Variable], batch_axis: int | None = None) -> Any:
    """The second derivatives of one number, or of one for each sample. Several `xs` give a tuple of tuples."""
    kept = list(ys.shape[: batch_axis is not None])
    if math.prod(ys.shape[len(kept) :]) != 1:
        raise ArgumentError(f"hessian takes one number{' for each sample' * len(kept)}, but ys is {ys.spec}")
    return _blocks(Hessian, jacobian(reshape(ys, kept), xs, batch_axis), xs, batch_axis)
