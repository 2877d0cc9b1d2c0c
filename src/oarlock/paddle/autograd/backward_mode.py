"""A backward pass from several tensors at once, and hooks on what the forward pass saves for it."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.eager import hooks, tape, watch
from oarlock.eager.operands import listed, tensors_in
from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError
from oarlock.frontend.mode import dygraph_only
from oarlock.ir.aliases import OneOrMany
from oarlock.ir.variable import Variable


@dygraph_only
def backward(
    tensors: OneOrMany[Variable],
    grad_tensors: Variable | Sequence[Variable | None] | None = None,
    retain_graph: bool = False,
) -> None:
    """As `Tensor.backward`, for the sum of the tensors. A gradient that is None, or is not given, is ones."""
    watch.interrupt("calls backward")
    ends = tensors_in(tensors)
    seeds = listed(grad_tensors) or [None] * len(ends)
    if not ends or len(set(map(id, ends))) != len(listed(tensors)):
        raise ArgumentError("tensors must be a tensor, or a list of different tensors")
    if len(seeds) != len(ends):
        raise ArgumentError(f"backward got {len(ends)} tensors, but {len(seeds)} grad_tensors")
    tape.backward([end._as_root(seed) for end, seed in zip(ends, seeds) if not end.stop_gradient], retain_graph)


class saved_tensors_hooks:
    """Inside the block, the tape keeps `pack_hook(tensor)` in place of each tensor that a gradient will need.

    The backward pass gets the tensor back from `unpack_hook`.
    """

    def __init__(self, pack_hook: Callable[[VarBase], object], unpack_hook: Callable[[Any], VarBase]) -> None:
        self.pack_hook, self.unpack_hook = pack_hook, unpack_hook
        self._entered: list[contextlib.AbstractContextManager[None]] = []

    def __enter__(self) -> None:
        self._entered.append(hooks.packing_with(hooks.Packing(self.pack_hook, self.unpack_hook)))
        self._entered[-1].__enter__()

    def __exit__(self, *_: object) -> None:
        self._entered.pop().__exit__(None, None, None)
