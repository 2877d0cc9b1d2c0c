"""A file being read. No read can ask for more than the file holds, and each failure names the file."""

import contextlib
import io
import os
import stat
import struct
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from oarlock.errors import FormatError, MissingFileError, StorageError

_ALIGNMENT = 64  # a cache line, which vector loads are quickest from
_root: ContextVar[Path | None] = ContextVar("root", default=None)

_ARCHIVES = {
    "zip": "a zip", "gz": "a gzip", "bz2": "a bzip2", "xz": "an xz", "zst": "a Zstandard", "7z": "a 7z", "rar": "a RAR",
    "tar": "a tar",
}  # fmt: skip
_OTHER_FORMATS = {
    b"version https://git-lfs": "a Git LFS pointer, not the file itself; run `git lfs pull`",
    b"/annex/objects/": "a git-annex pointer, not the file itself; run `git annex get`",
    b"\x93NUMPY": "a NumPy file, which numpy.load reads",
}


def archive_format(head: bytes) -> str | None:
    """The usual extension, such as "zip", of the archive that starts with these bytes. None if it is no archive."""
    import filetype

    found = filetype.match(head, [each for each in filetype.types if each.extension in _ARCHIVES])
    return found and found.extension


class Source:
    def __init__(self, file: BinaryIO, name: str, size: int) -> None:
        self.file, self.name, self.size = file, name, size
        self.head = file.read(512)
        file.seek(0)

    @property
    def remaining(self) -> int:
        return self.size - self.file.tell()

    def foreign_kind(self) -> str | None:
        """Describes the file if it is often mistaken for a model: an archive, a pointer, an error page and so on."""
        if not self.size:
            return "empty; its download or save probably did not finish"
        if self.head.lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith((b"<!doctype", b"<html", b"<head", b"<?xml")):
            return "a web page, probably the error page of a failed download"
        if archive := archive_format(self.head):
            return f"{_ARCHIVES[archive]} archive; unpack it first"
        return next((kind for magic, kind in _OTHER_FORMATS.items() if self.head.startswith(magic)), None)

    def error(self, problem: str) -> FormatError:
        kind = self.foreign_kind()
        return FormatError(f"{self.name} is {kind}" if kind else f"{self.name} {problem}")

    def require(self, count: int) -> None:
        if not 0 <= count <= self.remaining:
            raise self.error(f"is cut short or damaged: {count:,} more bytes should follow, but {self.remaining:,} do")

    def read(self, count: int) -> bytes:
        self.require(count)
        return self.file.read(count)

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(struct.calcsize(layout)))

    def skip(self, count: int) -> int:
        """Returns the offset of what it skipped."""
        self.require(count)
        return self.file.seek(count, os.SEEK_CUR) - count

    def read_at(self, offset: int, count: int) -> np.ndarray:
        self.file.seek(offset)
        self.require(count)
        buffer = new_buffer(count)
        if self.file.readinto(buffer) != count:  # type: ignore[attr-defined]
            raise self.error("became shorter while it was being read")
        return buffer


def new_buffer(count: int) -> np.ndarray:
    spare = np.empty(count + _ALIGNMENT, np.uint8)
    start = -spare.ctypes.data % _ALIGNMENT
    return spare[start : start + count]


@contextlib.contextmanager
def confined_to(root: Path) -> Iterator[None]:
    """Inside the block, refuses to open a symbolic link that leads out of `root`, which must be a resolved path."""
    token = _root.set(root)
    try:
        yield
    finally:
        _root.reset(token)


def may_follow(path: Path) -> bool:
    return not (root := _root.get()) or Path(os.path.realpath(path)).is_relative_to(root)


@contextlib.contextmanager
def opened(origin: Path | bytes) -> Iterator[Source]:
    """Opens a file, or bytes that stand for one."""
    if isinstance(origin, bytes):
        yield Source(io.BytesIO(origin), "the buffer", len(origin))
        return
    if not may_follow(origin):
        raise StorageError(f"{origin} leads out of the folder, and was not followed")
    try:
        found = origin.stat()
        if not stat.S_ISREG(found.st_mode):
            raise FormatError(f"{origin} is {'a folder' if stat.S_ISDIR(found.st_mode) else 'not a regular file'}")
        with origin.open("rb") as file:
            yield Source(file, str(origin), os.fstat(file.fileno()).st_size)
    except (FileNotFoundError, NotADirectoryError):
        raise MissingFileError(f"there is no file {origin}") from None
    except OSError as error:
        raise StorageError(f"cannot read {origin}: {error.strerror}", errno=error.errno) from None


def read_text(path: Path) -> str:
    """The text of a UTF-8 file, or of a UTF-16 one with a byte order mark. Other encodings are refused, not guessed."""
    import webencodings

    with opened(path) as source:
        try:
            text, _ = webencodings.decode(source.file.read(), "utf-8", errors="strict")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise source.error(f"is not UTF-8 text at line {line}; save it as UTF-8") from None
        # A word can spell an archive's magic bytes, so only a NUL shows that it really is one.
        if "\0" in text or (source.foreign_kind() and not archive_format(source.head)):
            raise source.error("is not UTF-8 text; save it as UTF-8")
    return text
