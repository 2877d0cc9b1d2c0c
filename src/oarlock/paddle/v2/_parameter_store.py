"""Holds the values of parameters while a trainer or an `Inference` uses them."""

from collections.abc import Callable, Mapping

import numpy as np

from oarlock.interrupts import uninterrupted
from oarlock.runtime.scope import Scope


class ParameterStore:
    """A scope of parameter values. Each is stored in the shape that its first user asked for."""

    def __init__(self) -> None:
        self.shapes: dict[str, tuple[int, ...]] = {}
        self._scope = Scope()
        self._pending: Callable[[], None] | None = None

    def defer(self, change: Callable[[], None]) -> None:
        """Schedules a change for the next time that the values are used. Until then, `unchanged` has the old ones."""
        self.flush()
        self._pending = change

    def flush(self) -> None:
        """Applies the deferred change, if there is one."""
        if self._pending:
            self._change()

    @uninterrupted
    def _change(self) -> None:
        change, self._pending = self._pending, None
        if change:  # unless a signal handler has just made it
            change()

    @property
    def scope(self) -> Scope:
        self.flush()
        return self._scope

    @property
    def unchanged(self) -> Scope:
        return self._scope

    def add(self, shapes: Mapping[str, tuple[int, ...]], values_of: Callable[[str], np.ndarray]) -> None:
        for name, shape in shapes.items():
            if name not in self.shapes:
                self.scope.var(name).get_tensor().set(np.asarray(values_of(name), np.float32).reshape(shape))
                self.shapes[name] = shape

    def read(self, name: str) -> np.ndarray:
        """A flat copy."""
        return np.array(self.scope.var(name).get_tensor()).reshape(-1)

    def write(self, name: str, values: np.ndarray) -> None:
        self.scope.var(name).get_tensor().set(np.asarray(values, np.float32).reshape(self.shapes[name]))
