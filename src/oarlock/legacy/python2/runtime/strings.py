"""Python 2's byte strings.

Most hold text, and are the `str` that their bytes give as UTF-8, with a lone surrogate for each byte that does not fit.
That loses nothing, but counts characters, so binary data is a `Binary` instead.
"""

import codecs
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, SupportsIndex, TypeVar, overload

_T = TypeVar("_T")

_CONTROL = re.compile(rb"[\x00\x02-\x08\x0e-\x1a]")  # \x01 separates the columns of many text files
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
_OF_BYTES = frozenset({"base64", "bz2", "hex", "quopri", "uu", "zlib"})


@overload
def to_bytes(value: str | bytes) -> bytes: ...
@overload
def to_bytes(value: _T) -> _T: ...
def to_bytes(value: object) -> object:
    return value.encode("utf-8", "surrogateescape") if isinstance(value, str) else value


@overload
def to_text(value: str | bytes) -> str: ...
@overload
def to_text(value: _T) -> _T: ...
def to_text(value: object) -> object:
    return str(value, "utf-8", "surrogateescape") if isinstance(value, bytes) else value


def by_content(value: object) -> object:
    """Bytes as text if they look like text, and otherwise as a `Binary`."""
    if not isinstance(value, bytes):
        return value
    try:
        return Binary(value) if _CONTROL.search(value) else str(value, "utf-8")
    except UnicodeDecodeError:
        return Binary(value)


def on_bytes(function: Callable[..., object], result: Callable[..., object] = by_content) -> Callable[..., object]:
    """Lets a function of bytes take text."""

    def called(*args: object, **keywords: object) -> object:
        return result(function(*map(to_bytes, args), **keywords))

    return called


def binary(value: object) -> object:
    return Binary(value) if isinstance(value, bytes) else value


def _each_by_content(value: object) -> object:
    return type(value)(map(by_content, value)) if isinstance(value, (list, tuple)) else by_content(value)


class Binary(bytes):
    """Bytes that mix with text, and whose items are strings."""

    __slots__ = ()

    def __str__(self) -> str:
        return to_text(self)

    def __repr__(self) -> str:
        return super().__repr__()[1:]

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[type, tuple[bytes]]:
        return bytes, (bytes(memoryview(self)),)  # a pickle must not need oarlock

    def __hash__(self) -> int:
        return hash(str(self))

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        item = super().__getitem__(index)
        return Binary([item] if isinstance(item, int) else item)

    def __iter__(self) -> Iterator[Any]:
        return (Binary([item]) for item in super().__iter__())

    def __radd__(self, other: object) -> object:
        return Binary(b"".join([to_bytes(other), self])) if isinstance(other, (str, bytes)) else NotImplemented


for _name in ("add", "mul", "rmul", "contains", "eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Binary, f"__{_name}__", on_bytes(getattr(bytes, f"__{_name}__"), binary))
_TEXT_METHODS = (
    "center", "count", "endswith", "find", "index", "ljust", "lower", "lstrip", "partition", "replace", "rfind",
    "rindex", "rjust", "rpartition", "rsplit", "rstrip", "split", "splitlines", "startswith", "strip", "upper",
)  # fmt: skip
for _name in _TEXT_METHODS:
    setattr(Binary, _name, on_bytes(getattr(bytes, _name), _each_by_content))


@functools.cache
def _codec(encoding: str) -> str:
    return "string-escape" if encoding in ("string_escape", "string-escape") else codecs.lookup(encoding).name


def decode(string: str | bytes | bytearray, encoding: str = "utf-8", errors: str = "strict") -> Any:
    data, codec = to_bytes(string), _codec(encoding)
    if codec == "string-escape":
        return to_text(data.decode("unicode-escape").encode("latin-1"))
    return by_content(codecs.decode(data, codec, errors))


def encode(string: str | bytes, encoding: str = "utf-8", errors: str = "strict") -> object:
    codec = _codec(encoding)
    if codec == "string-escape":
        return repr(to_bytes(string) + b'"')[2:-2].removeprefix("b")
    if codec in _OF_BYTES:
        data: Any = to_bytes(string)  # these codecs take bytes, which the stubs allow only for a literal name
        return by_content(codecs.encode(data, codec, errors))
    data = to_text(string).encode(codec, errors)
    return Binary(data) if codec.startswith(("utf-16", "utf-32")) else to_text(data)


def join(separator: str | bytes, parts: Iterable[str | bytes]) -> str | bytes:
    parts = list(parts)
    try:
        return str.join(separator, parts)  # type: ignore[arg-type]
    except TypeError:
        if not all(isinstance(part, (str, bytes)) for part in parts):
            raise
    return Binary(bytes.join(to_bytes(separator), map(to_bytes, parts)))


def translate(
    string: str | bytes, table: str | bytes | Mapping[int, str | int | None] | None, deleted: str | bytes = ""
) -> object:
    if table is not None and not isinstance(table, (str, bytes)):
        return to_text(string).translate(table)
    return by_content(to_bytes(string).translate(to_bytes(table), to_bytes(deleted)))


def to_str(value: Any = "", encoding: str | None = None, errors: str = "strict") -> str:
    """Python 2's `str`, in which a float shows 12 digits."""
    if type(value) is float:
        return format(value, ".12")
    return decode(value, encoding, errors) if encoding else to_text(value) if isinstance(value, bytes) else str(value)


class _Kind(type):
    def __instancecheck__(cls, value: object) -> bool:
        return (
            isinstance(value, str) and not _ESCAPED_BYTE.search(value) if cls is unicode else cls in type(value).__mro__
        )

    def __eq__(cls, other: object) -> bool:
        return cls is other or (cls is unicode and other is str)

    def __hash__(cls) -> int:
        return hash(str)


class unicode(str, metaclass=_Kind):
    """Makes a plain `str`. Every `str` is an instance, unless it holds bytes that are yet to be decoded."""

    def __new__(cls, string: Any = "", encoding: str = "utf-8", errors: str = "strict") -> Any:
        if isinstance(string, (str, bytes, bytearray)):
            text = decode(string, encoding, errors)
        else:
            text = string.__unicode__() if hasattr(type(string), "__unicode__") else to_str(string)
        return text if cls is unicode else super().__new__(cls, text)
