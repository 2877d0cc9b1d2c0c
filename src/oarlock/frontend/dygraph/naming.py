"""Names layers: `net/MyNet_0` before 1.7, and `net_0` since. Old checkpoints are keyed by these names."""

import re

from oarlock import settings
from oarlock.errors import ArgumentTypeError
from oarlock.frontend import unique_name


def is_scoped() -> bool:
    return settings.current().release.scoped_names


def snake_case(kind: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", kind).lower()


def name_for(layer: object, name_scope: str | None, scoped: bool) -> str:
    kind = type(layer).__name__
    if name_scope is None:
        return unique_name.generate(snake_case(kind))
    if not isinstance(name_scope, str):
        raise ArgumentTypeError(f"{kind}: name_scope must be a string, but got {name_scope!r}")
    return unique_name.generate(f"{name_scope}/{kind}" if scoped else name_scope)
