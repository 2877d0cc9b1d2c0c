"""Snapshots the Python values that some code can reach, to find what a body changes and to undo it.

A container is a closure variable, a list, a dict or an object, seen as a mapping from keys to values.
"""

import collections
import functools
import sys
from collections.abc import Hashable, Iterable, Iterator
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.to_static.builder import Conflicts, active, current
from oarlock.frontend.to_static.lists import TensorList, TrackedList
from oarlock.frontend.to_static.source import cells_of, is_user_module, nested_codes
from oarlock.frontend.to_static.templates import MISSING, Conflict, Placeholder

Contents = dict[Any, object]

_LARGEST_WATCHED_ARRAY = 2**20  # bytes
_SET_ONCE = ("_built", "_pending_load")


class Container:
    """The base class. Used directly, for a set, deque or array, it detects a change but cannot merge or undo it."""

    def __init__(self, target: Any, name: str) -> None:
        self.target, self.name = target, name

    def read(self) -> Contents:
        target = self.target
        if isinstance(target, np.ndarray):
            return {target.tobytes(): None} if target.nbytes <= _LARGEST_WATCHED_ARRAY else {}
        return {(position, id(each)): each for position, each in enumerate(target)}

    def write(self, contents: Contents) -> None:
        return None

    def name_of(self, key: Hashable) -> str:
        return f"{self.name}[{key!r}]"

    def can_unbind(self, key: Hashable) -> bool:
        """Whether a Conflict may leave this key without a value, so that only reading it is an error."""
        return False


class Cell(Container):
    """A closure variable."""

    def can_unbind(self, key: Hashable) -> bool:
        return True

    def read(self) -> Contents:
        try:
            return {None: self.target.cell_contents}
        except ValueError:
            return {None: _conflicts().get((id(self.target), None), [MISSING])[-1]}

    def write(self, contents: Contents) -> None:
        self.target.cell_contents = value = contents[None]
        _conflicts().pop((id(self.target), None), None)
        if value is MISSING or isinstance(value, Conflict):
            del self.target.cell_contents
        if isinstance(value, Conflict):
            _conflicts()[id(self.target), None] = self.target, self.name, value

    def name_of(self, key: Hashable) -> str:
        return self.name


def _conflicts() -> Conflicts:
    return {} if current() is None else active().conflicts


class Items(Container):
    def __init__(self, target: Any, name: str) -> None:
        super().__init__(target, name)
        self.kind = type(target)

    def read(self) -> Contents:
        contents: Contents = dict(enumerate(list.__iter__(self.target)))
        return contents if type(self.target) is self.kind else {"promoted": None}

    def write(self, contents: Contents) -> None:
        if type(self.target) is not self.kind:
            self.target.__class__ = self.kind
        list.__setitem__(self.target, slice(None), contents.values())


class Entries(Container):
    def read(self) -> Contents:
        return dict(self.target)

    def write(self, contents: Contents) -> None:
        for key in self.read().keys() - contents.keys():
            self.target.pop(key, None)
        for key, value in contents.items():
            self.target[key] = value


class Attributes(Entries):
    """An object's attributes. Unlike a dict's key, an attribute may exist on some paths only."""

    def write(self, contents: Contents) -> None:
        super().write({key: value for key, value in contents.items() if value is not MISSING})

    def name_of(self, key: Hashable) -> str:
        return f"{self.name}.{key}" if self.name else str(key)


class Globals(Attributes):
    """A module's globals, without dunder names and modules, which warnings and imports add as a side effect.

    A snapshot descends into a global only if some function names it.
    """

    def read(self) -> Contents:
        return {key: value for key, value in self.target.items() if key[:2] != "__" and type(value) is not ModuleType}


class LayerAttributes(Attributes):
    """A layer's attributes, without those that its first call sets, which are the same on every path.

    Layers keep caches there, which are None until some path fills them.
    """

    def __init__(self, layer: Layer, name: str) -> None:
        super().__init__(vars(layer), name)
        self.kind = type(layer)

    def can_unbind(self, key: Hashable) -> bool:
        return not hasattr(self.kind, str(key)) and self.kind.__getattr__ is Layer.__getattr__

    def read(self) -> Contents:
        unbound = {key: each[-1] for (owner, key), each in _conflicts().items() if owner == id(self.target)}
        return unbound | {key: value for key, value in self.target.items() if key not in _SET_ONCE}

    def write(self, contents: Contents) -> None:
        for key in self.read():
            _conflicts().pop((id(self.target), key), None)
        super().write({key: value for key, value in contents.items() if not isinstance(value, Conflict)})
        for key, value in contents.items():
            if isinstance(value, Conflict):
                _conflicts()[id(self.target), key] = self.target, self.name_of(key), value


class Fields(Attributes):
    """The attributes of a class, or of an object with `__slots__`."""

    def read(self) -> Contents:
        if isinstance(self.target, type):
            return {key: value for key, value in vars(self.target).items() if key[:2] != "__" or callable(value)}
        slots = [key for kind in type(self.target).__mro__ for key in vars(kind).get("__slots__", ())]
        return {key: getattr(self.target, key) for key in slots if key[:2] != "__" and hasattr(self.target, key)}

    def write(self, contents: Contents) -> None:
        now, contents = self.read(), {key: value for key, value in contents.items() if value is not MISSING}
        for key in now.keys() - contents.keys():
            delattr(self.target, key)
        for key, value in contents.items():
            if now.get(key, MISSING) is not value:
                setattr(self.target, key, value)


class Snapshot:
    """The contents of every container reachable from `roots`.

    With `first_calls`, it includes the attributes that layers set on their first call.
    """

    def __init__(self, *roots: object, first_calls: bool = False) -> None:
        self.before: dict[Container, Contents] = {}
        seen, pending = {}, collections.deque[tuple[object, str]]((root, "") for root in roots)
        while pending:
            value, name = pending.popleft()
            if isinstance(value, (str, int, float)) or id(value) in seen:
                continue
            seen[id(value)] = value
            pending += _references(value, name)
            if isinstance(value, Layer) and not first_calls and not _is_user_class(type(value)):
                pending += [(each, f"{name}.{key}") for key, each in value._sub_layers.items()]
                continue
            for container in _containers(value, name, first_calls):
                if container.target is value or id(container.target) not in seen:
                    seen[id(container.target)], self.before[container] = container.target, container.read()
                    if not isinstance(container, Globals):
                        pending += [(each, container.name_of(key)) for key, each in self.before[container].items()]

    def changes(self) -> dict[Container, Contents]:
        """Returns the present contents of each container that has changed."""
        now = {container: container.read() for container in self.before}
        return {
            container: contents for container, contents in now.items() if _differs(contents, self.before[container])
        }

    def restore(self) -> None:
        for container in self.changes():
            container.write(self.before[container])

    def element_templates(self) -> list[tuple[Placeholder, bool]]:
        lists = (container.target for container in self.before)
        return [(each.template, each.has_shrunk) for each in lists if isinstance(each, TensorList)]


def _differs(a: Contents, b: Contents) -> bool:
    return a.keys() != b.keys() or any(value is not b[key] for key, value in a.items())


def _is_user_class(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    return kind is not TrackedList and (module is None or is_user_module(vars(module)))


def _containers(value: object, name: str, first_calls: bool) -> Iterator[Container]:
    if isinstance(value, CellType):
        yield Cell(value, name)
    elif isinstance(value, list):
        yield Items(value, name)
    elif isinstance(value, dict):
        yield Entries(value, name)
    elif isinstance(value, (set, collections.deque, np.ndarray)):
        yield Container(value, name)
    elif isinstance(value, (FunctionType, ModuleType)):
        if is_user_module(namespace := getattr(value, "__globals__", None) or vars(value)):
            yield Globals(namespace, name if isinstance(value, ModuleType) else "")
    elif isinstance(value, type):
        if _is_user_class(value):
            yield Fields(value, value.__name__)
    elif isinstance(value, Layer):
        yield Attributes(vars(value), name) if first_calls else LayerAttributes(value, name)
    elif isinstance(value, SimpleNamespace) or _is_user_class(type(value)):
        yield Attributes(vars(value), name) if hasattr(value, "__dict__") else Fields(value, name)


def _references(value: object, name: str) -> Iterable[tuple[object, str]]:
    """Returns the objects that a value refers to other than as a container, such as a function's closure."""
    if isinstance(value, FunctionType):
        wrapped = [(getattr(value, "__wrapped__", None), name)]
        if not is_user_module(value.__globals__):
            return wrapped
        names = {each for code in nested_codes(value.__code__) for each in code.co_names}
        used = {each: value.__globals__[each] for each in sorted(names & value.__globals__.keys())}
        modules = [vars(each) for each in used.values() if isinstance(each, ModuleType) and is_user_module(vars(each))]
        found = [cells_of(value), used, *({key: each[key] for key in names & each.keys()} for each in modules)]
        return [(each, key) for group in found for key, each in group.items()] + [(value.__defaults__, name)]
    if isinstance(value, MethodType):
        return [(value.__self__, "self"), (value.__func__, name)]
    if isinstance(value, functools.partial):
        return [(value.func, name), (value.args, name), (value.keywords, name)]
    if isinstance(value, (staticmethod, classmethod, property)):
        return [(value.fget if isinstance(value, property) else value.__func__, name)]
    if isinstance(value, tuple):
        return [(each, f"{name}[{position}]") for position, each in enumerate(value)]
    return [(each, name) for each in (value.__bases__ if isinstance(value, type) else [type(value)])]
