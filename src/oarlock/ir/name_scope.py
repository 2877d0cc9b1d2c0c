"""Name scopes, which group operators for viewers and change no result."""

import contextlib
from collections import Counter
from collections.abc import Iterator

from oarlock.errors import ArgumentError

_path = "/"
_uses: Counter[str] = Counter()


def current_name_scope() -> str:
    return _path


@contextlib.contextmanager
def name_scope(prefix: str | None = None) -> Iterator[None]:
    global _path
    if not prefix:
        raise ArgumentError("name_scope needs a prefix that is not empty")
    outer, wanted = _path, _path + prefix
    _path = f"{wanted}_{_uses[wanted]}/" if _uses[wanted] else f"{wanted}/"
    _uses[wanted] += 1
    try:
        yield
    finally:
        _path = outer
