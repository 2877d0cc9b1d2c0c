"""Facts about the state that captured code could read, checked by one generated function."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

_serial = itertools.count()


class Fact(NamedTuple):
    path: str  # how the user would write the value
    claim: str  # about it; empty for what only the other facts rest on
    name: str  # the attribute or global that leads to it


class Guards:
    """Values are numbered. Each is found from an earlier one, once the facts that make that safe have held."""

    def __init__(self, roots: int, helpers: dict[str, Any]) -> None:
        self.facts: list[Fact] = []
        self._roots = self._count = roots
        self._lines: list[str] = []
        self._namespace = dict(helpers)

    def constant(self, value: Any) -> str:
        name = f"c{len(self._namespace)}"
        self._namespace[name] = value
        return name

    def find(self, expression: str) -> str:
        """The variable for a value, given as an expression of earlier ones."""
        self._count += 1
        self._lines.append(f"v{self._count - 1} = {expression}")
        return f"v{self._count - 1}"

    def require(self, condition: str, fact: Fact) -> None:
        self._lines.append(f"if not ({condition}): return {len(self.facts)}")
        self.facts.append(fact)

    def function(self, objects: Sequence[str]) -> Callable[..., Any]:
        """Takes the roots. Returns the index of the first fact that fails, or else a list of those variables."""
        head = f"def check({', '.join(f'v{root}' for root in range(self._roots))}):"
        source = "\n    ".join([head, *self._lines, f"return [{', '.join(objects)}]"])
        namespace = dict(self._namespace)
        exec(compile(source, f"<oarlock guards {next(_serial)}>", "exec"), namespace)
        return namespace.pop("check")
