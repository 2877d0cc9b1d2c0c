"""Reads and writes paths or open files. Python 2 programs often open binary files in text mode, so both work."""

import io
import os
from collections.abc import Callable
from typing import IO, Any, TypeAlias, TypeGuard, TypeVar

from oarlock.errors import ArgumentTypeError, OarlockError, StorageError
from oarlock.ir.aliases import PathLike
from oarlock.storage.folder import as_path, read_file, save_file
from oarlock.storage.saving import Writer

FileLike: TypeAlias = PathLike | IO[bytes] | IO[str]
_Result = TypeVar("_Result")


def _is_path(given: object) -> TypeGuard[PathLike]:
    return isinstance(given, (str, os.PathLike))


def _binary(file: object, method: str) -> Any:
    binary = getattr(file, "buffer", file)
    if isinstance(binary, io.TextIOBase) or not hasattr(binary, method):
        raise ArgumentTypeError(f"expected a path or a file that can {method} bytes, but got {file!r}")
    return binary


def _name(file: object) -> str:
    return name if isinstance(name := getattr(file, "name", None), str) and name else "the file"


def read_from(given: FileLike, read: Callable[[IO[bytes], str], _Result]) -> _Result:
    """Calls `read` with a binary file, and with a name for it to use in error messages."""
    if _is_path(given):
        return read_file(as_path(given), lambda source: read(source.file, source.name))
    return read(_binary(given, "read"), _name(given))


def write_to(given: FileLike, write: Writer) -> None:
    """Calls `write` with a binary file. A path is replaced atomically; an open file cannot be."""
    if _is_path(given):
        save_file(as_path(given), write)
        return
    file = _binary(given, "write")
    try:
        if file is not given and hasattr(given, "flush"):
            given.flush()
        write(file)
        if hasattr(file, "flush"):
            file.flush()
    except OarlockError:
        raise
    except OSError as error:
        raise StorageError(f"cannot write {_name(given)}: {error.strerror or error}", errno=error.errno) from None
