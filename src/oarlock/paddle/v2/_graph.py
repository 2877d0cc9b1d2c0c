"""The global graph of layers. Generated names match v2's, because saved weights are looked up by name."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.paddle.v2.attr import Initializer
from oarlock.storage.v2_messages import ParameterConfig

if TYPE_CHECKING:
    from oarlock.paddle.v2._evaluation import Evaluator
    from oarlock.paddle.v2._layer import LayerOutput


class Graph:
    def __init__(self) -> None:
        self.layers: dict[str, LayerOutput] = {}  # by full name, oldest first
        self.parameters: dict[str, ParameterConfig] = {}  # oldest first
        self.initializers: dict[str, Initializer] = {}
        self.evaluators: list[Evaluator] = []
        self.defaults: dict[str, float] = {}  # the parameter options that the latest optimizer set
        self.groups: list[str] = []  # the full names of the groups being built, outermost first
        self.serial = itertools.count()
        self._counts: Counter[str] = Counter()

    def name_for(self, name: str | None, prefix: str) -> str:
        """The given name, or else the next `__prefix_N__`."""
        if name is None:
            self._counts[prefix] += 1
            return f"__{prefix}_{self._counts[prefix] - 1}__"
        if not isinstance(name, str):
            raise ArgumentTypeError(f"a name must be a string, but got {name!r}")
        if "@" in name:
            raise ArgumentError(f"a name cannot have '@' in it, but got {name!r}")
        return name

    def full_name(self, name: str) -> str:
        return f"{name}@{self.groups[-1]}" if self.groups else name

    @contextlib.contextmanager
    def inside(self, group: str) -> Iterator[None]:
        self.groups.append(self.full_name(group))
        try:
            yield
        finally:
            self.groups.pop()


_graph = Graph()


def graph() -> Graph:
    return _graph


def reset_graph() -> None:
    global _graph
    _graph = Graph()


def name_for(name: str | None, prefix: str) -> str:
    return _graph.name_for(name, prefix)
