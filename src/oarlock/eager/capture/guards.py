"""Guards on the state that captured code could read, checked by one generated function."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

_serial = itertools.count()


class Guard(NamedTuple):
    """Describes one check, for explanations and warnings."""

    path: str  # how the user would write the value
    claim: str  # about it; empty for what only the other guards rest on
    name: str  # the attribute or global that leads to it


class GuardCode:
    """The source of the function that checks the guards. It looks up each value from an earlier, checked one."""

    def __init__(self, roots: int, helpers: dict[str, Any]) -> None:
        self.guards: list[Guard] = []
        self._roots = self._count = roots
        self._lines: list[str] = []
        self._namespace = dict(helpers)

    def constant(self, value: object) -> str:
        name = f"c{len(self._namespace)}"
        self._namespace[name] = value
        return name

    def find(self, expression: str) -> str:
        """The variable for a value, given as an expression of earlier ones."""
        self._count += 1
        self._lines.append(f"v{self._count - 1} = {expression}")
        return f"v{self._count - 1}"

    def require(self, condition: str, guard: Guard) -> None:
        self._lines.append(f"if not ({condition}): return {len(self.guards)}")
        self.guards.append(guard)

    def function(self, objects: Sequence[str]) -> Callable[..., Any]:
        """Takes the roots. Returns the index of the first guard that fails, or else a list of those variables."""
        head = f"def check({', '.join(f'v{root}' for root in range(self._roots))}):"
        source = "\n    ".join([head, *self._lines, f"return [{', '.join(objects)}]"])
        namespace = dict(self._namespace)
        exec(compile(source, f"<oarlock guards {next(_serial)}>", "exec"), namespace)
        return namespace.pop("check")
