"""Attributes that Python 3 removed or changed. The object's type decides, so a program's own `keys` is left alone."""

import io
import subprocess
import tarfile
import zipfile
from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, ValuesView
from functools import partial
from types import BuiltinMethodType, FunctionType, MethodDescriptorType, MethodType
from typing import IO, Any

from oarlock.legacy.python2.runtime import files, protocols, strings

_Types = type | tuple[type, ...]

_STRINGS = (str, bytes)
_ROUTINES = (BuiltinMethodType, MethodDescriptorType, MethodType)


def _iterating(view: str) -> Callable[..., object]:
    def iterate(mapping: Mapping) -> Iterator[object]:
        # A subclass of dict may well define `items` through `iteritems`.
        base = next((each for each in type(mapping).__mro__ if each.__module__ in ("builtins", "collections")), None)
        return iter(getattr(base, view)(mapping) if isinstance(mapping, dict) else getattr(mapping, view)())

    return lambda mapping: partial(iterate, mapping)


def _own(name: str) -> Callable[..., object]:
    return lambda owner: getattr(owner, name)


# For each name: the types that had it, and how to get it from one of them.
REMOVED: dict[str, tuple[_Types, Callable[..., Any]]] = {
    **{f"iter{view}": (Mapping, _iterating(view)) for view in ("keys", "values", "items")},
    **{f"view{view}": (Mapping, _own(view)) for view in ("keys", "values", "items")},
    **{f"func_{name}": ((FunctionType, MethodType), _own(f"__{name}__")) for name in ("name", "code", "defaults")},
    **{f"im_{name}": (MethodType, _own(f"__{name}__")) for name in ("func", "self")},
    "has_key": (Mapping, _own("__contains__")),
    "next": (Iterator, _own("__next__")),
    "xreadlines": (io.IOBase, _own("__iter__")),
    "message": (BaseException, lambda error: error.args[0] if len(error.args) == 1 else ""),
    "tostring": (object, lambda array: strings.on_bytes(array.tobytes, strings.binary)),
}


def removed(owner: object, name: str) -> object:
    try:
        return getattr(owner, name)
    except AttributeError:
        kinds, get = REMOVED[name]
        if isinstance(owner, super):
            owner = owner.__self__  # type: ignore[attr-defined]
        if isinstance(owner, kinds):
            return get(owner)
        if isinstance(owner, type) and issubclass(owner, kinds):
            return lambda instance, *args: get(instance)(*args)
        raise


def _listed(method: Callable[..., object], /, *args: object, **keywords: object) -> object:
    result = method(*args, **keywords)
    return list(result) if isinstance(result, (KeysView, ValuesView, ItemsView)) else result


def _read(source: zipfile.ZipFile | IO[bytes], *args: Any, **keywords: Any) -> object:
    if isinstance(source, zipfile.ZipFile):
        return strings.by_content(source.read(*args, **keywords))
    return files.read(source, *args, **keywords)


def _communicate(process: subprocess.Popen, input: object = None) -> tuple:
    sent = input if process.universal_newlines else strings.to_bytes(input)
    return tuple(map(strings.by_content, process.communicate(sent)))


_VIEWS = ("keys", "values", "items")
# For each method: the types on which it differed, and what it did.
_METHODS: dict[str, tuple[_Types, Callable[..., object]]] = {
    "decode": (_STRINGS, strings.decode),
    "encode": (_STRINGS, strings.encode),
    "join": (_STRINGS, strings.join),
    "translate": (_STRINGS, strings.translate),
    "sort": (list, protocols.sort),
    "read": ((*files.BINARY_STREAMS, zipfile.ZipFile), _read),
    "readline": (files.BINARY_STREAMS, files.readline),
    "readlines": (files.BINARY_STREAMS, files.readlines),
    "write": (io.IOBase, files.write),
    "writelines": (io.IOBase, files.writelines),
    "getvalue": (io.BytesIO, lambda stream: strings.by_content(stream.getvalue())),
    "extractfile": (tarfile.TarFile, lambda tar, member: files.as_file(tar.extractfile(member))),
    "open": (zipfile.ZipFile, lambda archive, *args, **keywords: files.as_file(archive.open(*args, **keywords))),
    "communicate": (subprocess.Popen, _communicate),
}
CHANGED = frozenset({*_VIEWS, *_METHODS})


def method(owner: object, name: str) -> object:
    if name in _VIEWS:
        found = getattr(owner, name)
        return partial(_listed, found) if isinstance(found, _ROUTINES) else found
    kinds, as_it_was = _METHODS[name]
    if isinstance(owner, kinds) and not _overrides(owner, name):
        return partial(as_it_was, owner)
    return getattr(owner, name)


def _overrides(owner: object, name: str) -> bool:
    """Whether the program defines this attribute itself, as a translated method or as a value."""
    found = getattr(owner, name, None)
    if found is None or isinstance(found, BuiltinMethodType):
        return False
    return not callable(found) or "__py2_method__" in getattr(found, "__builtins__", ())
