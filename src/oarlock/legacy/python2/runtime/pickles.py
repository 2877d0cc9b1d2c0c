"""Loads pickles, including Python 2's, whose byte strings become text or `Binary` as `strings` describes."""

import datetime
import io
import pickle
from collections.abc import Callable
from typing import Any, ClassVar

from oarlock.legacy.python2.runtime.strings import Binary, by_content, to_bytes

_STEPS: dict[int, Callable[..., None]] = pickle._Unpickler.dispatch


class _FindsBinary:
    def find_class(self, module: str, name: str) -> object:
        found = super().find_class(module, name)  # type: ignore[misc]
        return Binary if found is bytes else found  # which is how a Binary pickles itself


class _FastUnpickler(_FindsBinary, pickle.Unpickler):
    pass


class _Unpickler(_FindsBinary, pickle._Unpickler):
    """The C unpickler has one encoding for all strings, and so cannot tell a word from the contents of an array."""

    dispatch: ClassVar[dict[int, Callable[..., None]]] = dict(_STEPS)
    stack: list[Any]

    def _decode_string(self, value: bytes) -> object:
        return by_content(value)

    def _reduce(self) -> None:
        maker, args = self.stack[-2:]
        is_time = maker in (datetime.date, datetime.time, datetime.datetime)
        if is_time or (getattr(maker, "__name__", "") == "scalar" and maker.__module__.startswith("numpy")):
            self.stack[-1] = tuple(map(_plain, args))
        _STEPS[pickle.REDUCE[0]](self)

    def _build(self) -> None:
        instance, state = self.stack[-2:]
        if hasattr(instance, "__array_interface__") and isinstance(state, tuple):
            self.stack[-1] = tuple(map(_plain, state))
        _STEPS[pickle.BUILD[0]](self)

    dispatch[pickle.REDUCE[0]], dispatch[pickle.BUILD[0]] = _reduce, _build


def _plain(value: object) -> object:
    return bytes(memoryview(value)) if isinstance(value, Binary) else to_bytes(value)


def load(file: Any, encoding: str | None = None) -> object:
    """Python 2's `pickle.load`. Code for both Pythons passes `encoding` to get its strings, which it always does."""
    file = file.buffer if isinstance(file, io.TextIOWrapper) else file
    if isinstance(file, io.BufferedIOBase) and _can_rewind(file):
        start = file.tell()
        try:
            return _FastUnpickler(file).load()  # many times faster, and right if every string is ASCII
        except UnicodeDecodeError:
            file.seek(start)
    return _Unpickler(file).load()


def _can_rewind(file: io.IOBase) -> bool:
    try:
        return file.seekable()
    except AttributeError:  # a member of a tar that is read as a stream
        return False


def loads(data: str | bytes, encoding: str | None = None) -> object:
    return load(io.BytesIO(to_bytes(data)))


def dumps(obj: object, protocol: int | None = None) -> Binary:
    return Binary(pickle.dumps(obj, protocol))
