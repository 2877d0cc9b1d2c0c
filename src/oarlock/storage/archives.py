"""Reads archives, in memory and in one pass, and text files. Each failure names the file."""

import contextlib
import gzip
import io
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import BinaryIO

from oarlock.errors import FormatError
from oarlock.ir.aliases import PathLike
from oarlock.storage.folder import as_path
from oarlock.storage.source import opened, read_text


@contextlib.contextmanager
def archive(path: PathLike) -> Iterator[BinaryIO]:
    with opened(as_path(path)) as source:
        try:
            yield source.file
        except (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
            cause = str(error).partition("\n")[0].rstrip(":")
            raise FormatError(f"{path} is cut short or is not the archive that it should be: {cause}") from None


def tar_members(path: PathLike, wanted: Callable[[str], object]) -> Iterator[tuple[str, bytes]]:
    """The name and content of each wanted regular file, in the archive's order.

    The `._name` files in which macOS keeps a file's attributes are left out.
    """
    with archive(path) as file, tarfile.open(fileobj=file) as tar:
        for member in tar:
            is_data = member.isfile() and "/._" not in f"/{member.name}"
            if is_data and wanted(member.name) and (content := tar.extractfile(member)):
                yield member.name, content.read()


def tar_groups(path: PathLike, *endings: str) -> list[list[bytes]]:
    """For each ending, the contents of the files whose names end so. Raises if an ending matches no file."""
    members = list(tar_members(path, lambda name: name.endswith(endings)))
    groups = [[content for name, content in members if name.endswith(ending)] for ending in endings]
    if [] in groups:
        raise FormatError(f"{path} holds no {endings[groups.index([])]}")
    return groups


def tar_files(path: PathLike, *endings: str) -> list[bytes]:
    return [group[0] for group in tar_groups(path, *endings)]


def zip_lines(path: PathLike, name: str) -> list[bytes]:
    with archive(path) as file, zipfile.ZipFile(file) as package:
        if name not in package.namelist():
            raise FormatError(f"{path} holds no {name}")
        return package.read(name).splitlines()


def text_lines(path: PathLike) -> list[str]:
    """The lines of a text file, without their endings."""
    return [line.removesuffix("\n") for line in io.StringIO(read_text(as_path(path)), newline=None)]
