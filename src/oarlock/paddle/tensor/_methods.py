"""The tensor functions as methods and properties of Variables and eager tensors."""

from collections.abc import Callable
from typing import Any

METHODS: dict[str, Callable[[Any], Any]] = {"ndim": lambda x: len(x.spec.shape)}
