"""Caches what a program computes from its weights alone, such as packed filters, until one of them changes."""

import weakref
from collections.abc import Sequence

from oarlock.kernels import autograd
from oarlock.runtime import probes
from oarlock.runtime.codegen import generate
from oarlock.runtime.failure import explain
from oarlock.runtime.lod_tensor import Cell
from oarlock.runtime.scope import Scope
from oarlock.transforms.graph import Graph


class _Derived:
    def __init__(self, cells: Sequence[Cell]) -> None:
        self.cells: Sequence[Cell] | None = cells
        self.values: list[object] | None = None
        for cell in cells:
            cell.watch(self)

    def expire(self) -> None:
        self.cells = self.values = None


class Preparation:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._code = generate(graph, list(graph.state.values()), graph.fetches)
        self._latest: weakref.WeakKeyDictionary[Scope, _Derived] = weakref.WeakKeyDictionary()

    def values(self, scope: Scope, cells: Sequence[Cell]) -> list[object]:
        derived = self._latest.get(scope)
        values = derived.values if derived and derived.cells == cells else None
        if values is None:
            # It watches the cells before reading them, so a change made meanwhile by another thread is not missed.
            derived = self._latest[scope] = _Derived(cells)
            function = probes.watched_function(self._code) if probes.active else self._code.function
            try:
                with autograd.untaped():
                    values = function(*(cell.value for cell in cells))
            except Exception as error:
                raise explain(error, self.graph, self._code, {}) from None
            derived.values = values
        return values
