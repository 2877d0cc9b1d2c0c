"""Unpacking tar and zip files. No file is left half written, and none lands outside the target folder."""

import os
import tarfile
import tempfile
import zipfile
import zlib
from pathlib import Path

from oarlock.errors import FormatError, UnsupportedError
from oarlock.storage.lock import OWN

_DAMAGE = (EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error)


def is_archive(path: Path) -> bool:
    return tarfile.is_tarfile(path) or zipfile.is_zipfile(path)


def unpack_beside(archive: Path) -> Path:
    """Unpacks an archive into its own folder, and returns the one file or folder that it holds.

    If it holds several, they go in a folder that is named after it.
    """
    with tempfile.TemporaryDirectory(prefix=OWN, dir=archive.parent) as staging:
        contents = unpack(archive, Path(staging) / "contents")
        target = archive.with_name(contents.name if contents.parent != Path(staging) else archive.stem)
        if target == archive:
            target = archive.with_name(f"{archive.name}_unpacked")
        _merge(contents, target)
    return target


def unpack(archive: Path, folder: Path) -> Path:
    """Unpacks an archive into a new folder. Returns its only entry, or if there are several, the folder."""
    folder.mkdir()
    try:
        if tarfile.is_tarfile(archive):
            if not hasattr(tarfile, "data_filter"):
                raise UnsupportedError(f"unpacking {archive} safely needs Python 3.10.12, 3.11.4 or later")
            with tarfile.open(archive) as tar:
                tar.extractall(folder, filter="data")
        else:
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(folder)
    except _DAMAGE as error:
        raise FormatError(f"cannot unpack {archive}: {error}", "Delete it to have it downloaded again.") from None
    entries = list(folder.iterdir())
    return entries[0] if len(entries) == 1 else folder


def _merge(source: Path, target: Path) -> None:
    """Moves files one by one, so that others in the target stay, and several processes may do it at once."""
    if source.is_symlink() or not source.is_dir():
        os.replace(source, target)
        return
    target.mkdir(exist_ok=True)
    for entry in list(source.iterdir()):
        _merge(entry, target / entry.name)
