"""Python 2's files, which took and gave text and binary data alike, whatever their mode."""

import contextlib
import io
import sys
from collections.abc import Callable, Iterable
from typing import IO, Any

from oarlock.legacy.python2.runtime.strings import Binary, by_content, to_bytes, to_str, to_text

BINARY_STREAMS = (io.BufferedIOBase, io.RawIOBase)


class File(io.BufferedIOBase):
    """To libraries it is a binary file that also takes text, and iterates over lines of text.

    Translated code reads it, and any other binary stream, through `read` and `readline` below.
    """

    softspace = False

    def __init__(self, name: str | int, mode: str = "r", buffering: int = -1) -> None:
        self._stream: Any = io.BytesIO()  # for `close`, should the file not open
        self._stream = open(name, binary_mode(mode), buffering if buffering > 1 else -1)  # noqa: SIM115
        self._flushes = buffering in (0, 1)
        self.mode = mode
        if "U" in mode:
            with self._stream as stream:
                self._stream = io.BytesIO(stream.read().replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
            self.name = name

    @classmethod
    def around(cls, stream: object) -> "File":
        file = cls.__new__(cls)
        file._stream, file._flushes = stream, False
        return file

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(f"'file' object has no attribute '{name}'")
        return getattr(self._stream, name)

    def __next__(self) -> Any:
        if line := self._stream.readline():
            return line.decode("utf-8", "surrogateescape")
        raise StopIteration

    def write(self, data: object) -> int:
        count = self._stream.write(to_bytes(data))
        if self._flushes:
            self._stream.flush()
        return count

    @property
    def closed(self) -> bool:
        return self._stream.closed


def _forwarded(name: str) -> Callable[..., object]:
    return lambda self, *args: getattr(self._stream, name)(*args)


_FORWARDED = (
    "close", "fileno", "flush", "isatty", "read", "read1", "readable", "readinto", "readline", "seek", "seekable",
    "tell", "truncate", "writable",
)  # fmt: skip
for _name in _FORWARDED:
    setattr(File, _name, _forwarded(_name))


def binary_mode(mode: str) -> str:
    """The Python 3 mode for a Python 2 one, in which only the first letter and a plus counted: "rw" reads."""
    return mode[:1].replace("U", "r") + "+" * ("+" in mode) + "b"


def open_file(name: str | int, mode: str = "r", buffering: int = -1, **of_python3: Any) -> object:
    """Python 2's `open`. Code written for both Pythons may pass keywords such as `encoding`, and gets Python 3's."""
    return open(name, mode, buffering, **of_python3) if of_python3 else File(name, mode, buffering)


def opening(opener: Callable[..., object]) -> Callable[..., object]:
    """Makes a function such as `gzip.open`, whose second parameter is the mode, return a Python 2 file."""

    def opened(filename: object = None, mode: str | None = None, *args: object, **keywords: object) -> object:
        if keywords.get("encoding"):
            return opener(filename, mode, *args, **keywords)
        modes = [mode and binary_mode(mode)] if mode or args else []
        return File.around(opener(filename, *modes, *args, **keywords))

    return opened


def as_file(stream: object) -> object:
    return File.around(stream) if isinstance(stream, BINARY_STREAMS) else stream


def read(stream: IO[bytes], size: int | None = -1) -> object:
    """Reads as Python 2 did. Asking for a number of bytes is taken as a sign of binary data."""
    return by_content(stream.read()) if size is None or size < 0 else Binary(stream.read(size))


def readline(stream: IO[bytes], *size: int) -> str:
    return to_text(stream.readline(*size))


def readlines(stream: IO[bytes], *hint: int) -> list[str]:
    return list(map(to_text, stream.readlines(*hint)))


def write(stream: Any, data: object) -> None:
    if getattr(stream, "softspace", False):
        stream.softspace = False
    stream.write(to_text(data) if isinstance(stream, io.TextIOBase) else to_bytes(data))


def writelines(stream: object, lines: Iterable[object]) -> None:
    for line in lines:
        write(stream, line)


def print_statement(ends_line: bool, file: Any, *values: object) -> None:
    file = sys.stdout if file is None else file
    put = (lambda text: write(file, text)) if isinstance(file, io.IOBase) else file.write
    for value in values:
        if getattr(file, "softspace", False):
            put(" ")
        put(text := to_str(value))
        _owe_space(file, not (isinstance(value, str) and text.endswith(tuple("\t\n\v\f\r"))))
    if ends_line:
        put("\n")
        _owe_space(file, False)


def _owe_space(file: Any, owes: bool) -> None:
    with contextlib.suppress(AttributeError):
        file.softspace = owes


def end_printed_line() -> None:
    if getattr(sys.stdout, "softspace", False) and not getattr(sys.stdout, "closed", False):
        print_statement(True, None)


def print_function(*values: object, **keywords: Any) -> None:
    print(*map(to_str, values), **keywords)
