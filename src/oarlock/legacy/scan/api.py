"""What oarlock has under a dotted Paddle name. Only oarlock's own modules are ever imported."""

import functools
import importlib
import inspect
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from oarlock.legacy.alias import real_name
from oarlock.legacy.notes import Note, notes_of

KINDS = ("missing", "raises", "may raise", "differs")
_ALWAYS = re.compile(r"(`\w+` )?(always|at any use|each method|on entry)", re.IGNORECASE)
_ABSENT = object()


class Verdict(NamedTuple):
    kind: str
    name: str
    note: str = ""


def verdicts(name: str, is_module: bool, attributes: Collection[str]) -> Iterator[Verdict]:
    """The problems with a Paddle name. A note on a method counts only if the method is among `attributes`."""
    known, value = _resolve(name, is_module)
    if value is _ABSENT:
        yield Verdict("missing", known)
    elif not is_module:
        for note in _notes(known):
            if not note.method or note.method in attributes or note.method.startswith("__"):
                always = _ALWAYS.match(note.text)
                kind = "differs" if note.kind == "Differs" else "raises" if always else "may raise"
                yield Verdict(kind, known, str(note))


def starred(module: str) -> list[str] | None:
    """What `from module import *` gives, if there is such a module."""
    if (value := _resolve(module, True)[1]) is _ABSENT:
        return None
    return list(vars(value).get("__all__") or (name for name in vars(value) if not name.startswith("_")))


@functools.cache
def _notes(name: str) -> list[Note]:
    value = _resolve(name, False)[1]
    return [] if inspect.ismodule(value) else notes_of(value if callable(value) else type(value))


@functools.cache
def _resolve(name: str, is_module: bool) -> tuple[str, object]:
    """The name as far as it can be followed, and its value. It ends with the first part that is absent."""
    value: object = importlib.import_module("oarlock.paddle")
    known = "paddle"
    for part in name.split(".")[1:]:
        if not (is_module or _is_namespace(value)):
            break
        owner = value
        known = f"{known}.{part}"
        value = _ABSENT if is_module else getattr(owner, part, _ABSENT)
        if value is _ABSENT and inspect.ismodule(owner):
            value = _module(known)
        if value is _ABSENT:
            break
    return known, value


def _is_namespace(value: object) -> bool:
    home = value.__name__ if inspect.ismodule(value) else value.__module__ if inspect.isclass(value) else ""
    return str(home).startswith("oarlock.")  # a protobuf message has None for its module


def _module(name: str) -> object:
    try:
        return _ABSENT if name.endswith("__main__") else importlib.import_module(real_name(name))
    except ImportError:
        return _ABSENT
