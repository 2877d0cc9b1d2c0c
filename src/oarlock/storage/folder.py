"""Saves of several files into a folder, which a crash leaves wholly old or wholly new.

New files are written and synced under `.oarlock-staging`. Renaming that to `.oarlock-commit` is the moment the save
takes effect. Its files then move into place; if that is interrupted, the next save or load in the folder finishes it.
"""

import contextlib
import errno
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, BinaryIO

from oarlock.errors import ArgumentError, ArgumentTypeError, MissingFileError, StorageError
from oarlock.storage.source import opened

Writer = Callable[[BinaryIO], object]

STAGING, COMMIT = ".oarlock-staging", ".oarlock-commit"
SUCCESS = "_SUCCESS"  # other programs take this file to mean that the rest are there, so it moves last


def as_path(path: Any) -> Path:
    try:
        return Path(os.path.expanduser(os.fsdecode(path)))
    except TypeError:
        raise ArgumentTypeError(f"expected a path, but got {path!r}") from None


def as_prefix(path: Any) -> Path:
    prefix = as_path(path)
    if os.path.basename(os.fsdecode(path)) in ("", ".", ".."):
        raise ArgumentError(f"model_path must end in a prefix for the files, such as '{prefix / 'model'}'")
    return prefix


def inside(name: str) -> PurePosixPath:
    """A variable's name as a path that stays within its folder."""
    path, windows = PurePosixPath(name), PureWindowsPath(name)
    escapes = windows.root or ".." in windows.parts or (os.name == "nt" and windows.drive)
    if not path.parts or escapes or "\0" in name or {STAGING, COMMIT} & set(path.parts):
        raise ArgumentError(f"the name {name!r} cannot be a file inside the model's folder")
    return path


def save_files(folder: Path, writers: Mapping[str, Writer]) -> None:
    """Writes the named files. The folder's other files stay."""
    paths = {inside(name): writer for name, writer in writers.items()}
    try:
        _make_folder(folder)
        with _locked(folder, exclusive=True):
            _finish(folder)
            _stage(folder, paths)
            _finish(folder)
    except OSError as error:
        kept = "It takes effect at the next load." if (folder / COMMIT).exists() else "The previous save is unchanged."
        where = f" ({Path(error.filename).name})" if error.filename else ""
        raise StorageError(f"cannot save in {folder}: {error.strerror}{where}", kept, errno=error.errno) from None


def finish_interrupted(folder: Path) -> None:
    if (folder / COMMIT).exists():
        # A folder that cannot be written to is read as if this had worked.
        with contextlib.suppress(OSError), _locked(folder, exclusive=True):
            _finish(folder)


@contextlib.contextmanager
def reading(folder: Path) -> Iterator[Callable[[str], Path]]:
    """Gives the path of each name in the folder's latest save. No save can start inside the block."""
    if not folder.is_dir():
        if not folder.exists():
            raise MissingFileError(f"there is no folder {folder}")
        with opened(folder) as source:
            raise source.error("is a file, but a folder was expected")
    finish_interrupted(folder)
    with _locked(folder, exclusive=False):
        pending = folder / COMMIT if _is_folder(folder / COMMIT) else None

        def locate(name: str) -> Path:
            return pending / inside(name) if pending and (pending / inside(name)).is_file() else folder / inside(name)

        yield locate


def file_names(folder: Path) -> list[str]:
    """Every file of the folder's latest save, and any others that lie there, but no hidden ones."""
    names = set()
    for root in (folder, folder / COMMIT):
        for parent, folders, files in os.walk(root):
            folders[:] = [name for name in folders if not name.startswith(".")]
            names |= {Path(parent, name).relative_to(root).as_posix() for name in files if not name.startswith(".")}
    return sorted(names)


def _stage(folder: Path, writers: Mapping[PurePosixPath, Writer]) -> None:
    staging = folder / STAGING
    _remove(staging)
    try:
        staging.mkdir()
        for path, writer in writers.items():
            _require_replaceable(folder, path)
            (staging / path).parent.mkdir(parents=True, exist_ok=True)
            with open(staging / path, "xb") as file:
                writer(file)
                with contextlib.suppress(OSError):
                    shutil.copymode(folder / path, staging / path)
                file.flush()
                os.fsync(file.fileno())
        for parent in {staging, *(staging / parent for path in writers for parent in path.parents)}:
            _sync(parent)
        os.rename(staging, folder / COMMIT)
    except BaseException:
        shutil.rmtree(staging, ignore_errors=True)
        raise
    _sync(folder)


def _require_replaceable(folder: Path, path: PurePosixPath) -> None:
    """Whatever would stop a file from moving into place must be found before the commit."""
    if _is_folder(folder / path):
        raise IsADirectoryError(errno.EISDIR, "a folder has the name of a file to be saved", str(path))
    for parent in (folder / parent for parent in path.parents[:-1]):
        if os.path.lexists(parent) and not _is_folder(parent):
            raise NotADirectoryError(errno.ENOTDIR, "a file or link has the name of a folder to be saved", str(parent))
        if parent.exists() and not os.access(parent, os.W_OK | os.X_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(parent))


def _finish(folder: Path) -> None:
    if _is_folder(folder / COMMIT):
        _move_contents(folder / COMMIT, folder)


def _move_contents(source: Path, target: Path) -> None:
    """Never follows a link, on either side."""
    for entry in sorted(source.iterdir(), key=lambda entry: entry.name == SUCCESS):
        if _is_folder(entry) and _is_folder(target / entry.name):
            _move_contents(entry, target / entry.name)
        else:
            os.replace(entry, target / entry.name)
    _sync(target)
    source.rmdir()


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _remove(path: Path) -> None:
    if _is_folder(path):
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync(folder.parent)


@contextlib.contextmanager
def _descriptor(folder: Path) -> Iterator[int | None]:
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except PermissionError:  # as on Windows, which cannot open a folder
        yield None
        return
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _sync(folder: Path) -> None:
    with _descriptor(folder) as descriptor:
        try:
            if descriptor is not None:
                os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems cannot sync a folder
                raise


@contextlib.contextmanager
def _locked(folder: Path, *, exclusive: bool) -> Iterator[None]:
    """Locks the folder itself, so there is no lock file to leave behind, and a process that dies lets go."""
    with _descriptor(folder) as descriptor:
        if descriptor is None:
            yield
            return
        import fcntl

        with contextlib.suppress(OSError):  # some network file systems have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing is not enough if a child was forked meanwhile
