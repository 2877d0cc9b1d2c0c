"""Saves into a model's folder, lists it, and reads from it without mixing the files of two saves."""

import contextlib
import os
import re
import stat
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import TypeVar

from oarlock.errors import ArgumentError, ArgumentTypeError, MissingFileError, StorageError
from oarlock.ir.aliases import PathLike
from oarlock.storage import saving
from oarlock.storage.lock import OWN, locked
from oarlock.storage.saving import COMMIT, SUCCESS, Writer, finish_interrupted
from oarlock.storage.source import Source, may_follow, opened
from oarlock.storage.targets import real

__all__ = [
    "COMMIT", "SUCCESS", "Snapshot", "Writer", "as_path", "as_prefix", "file_names", "finish_interrupted", "inside",
    "pickles_prefix", "read", "read_file", "save_file", "save_files",
]  # fmt: skip

_Result = TypeVar("_Result")
_Identity = tuple[Path, tuple[int, int, int] | None]  # with its inode, time and size, if it is a regular file
_MOST_READS = 20
# Other tools keep copies of weights under these names.
_TOOLS_FOLDERS = {".git", ".hg", ".svn", ".dvc", ".cache", ".snapshot", ".ipynb_checkpoints"}
_NOT_SAVED = re.compile(rf"{re.escape(OWN)}.*|\.nfs[0-9a-f]{{16,}}")


def as_path(path: PathLike | bytes) -> Path:
    try:
        return Path(os.path.expanduser(os.fsdecode(path)))
    except TypeError:
        raise ArgumentTypeError(f"expected a path, but got {path!r}") from None


def as_prefix(path: PathLike) -> Path:
    prefix = as_path(path)
    if os.path.basename(os.fsdecode(path)) in ("", ".", ".."):
        raise ArgumentError(f"model_path must end in a prefix for the files, such as '{prefix / 'model'}'")
    return prefix


def pickles_prefix(path: Path) -> Path:
    """Strips .pdparams, .pdopt or .pdmodel from the path, unless files were saved with that in their prefix."""
    bare = Path(re.sub(r"\.(pdparams|pdopt|pdmodel)$", "", str(path)))
    finish_interrupted(bare.parent)
    found = (each for each in (bare, path) for suffix in (".pdparams", ".pdopt") if os.path.exists(f"{each}{suffix}"))
    return next(found, bare)


def inside(name: str) -> PurePosixPath:
    """A variable's name as a path that stays within its folder."""
    path, windows = PurePosixPath(name), PureWindowsPath(name)
    escapes = windows.root or ".." in windows.parts or (os.name == "nt" and windows.drive)
    if not path.parts or escapes or "\0" in name or any(part.startswith(OWN) for part in path.parts):
        raise ArgumentError(f"the name {name!r} cannot be a file inside the model's folder")
    return path


def save_files(folder: Path, writers: Mapping[str, Writer]) -> None:
    """Writes the named files as one save, wherever their names lead. The folder's other files stay."""
    names: dict[PurePosixPath, str] = {}
    for name in writers:
        if (other := names.setdefault(inside(name), name)) != name:
            raise ArgumentError(f"the names {other!r} and {name!r} would be the same file")
    saving.save(folder, {path: writers[name] for path, name in names.items()})


def save_file(path: Path, writer: Writer) -> None:
    save_files(path.parent, {path.name: writer})


class Snapshot:
    """Maps a name to its path in the folder's latest save, and can tell later whether that file has changed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._seen: dict[str, _Identity] = {}
        self._listed: list[str] | None = None

    def __call__(self, name: str) -> Path:
        if name not in self._seen:
            self._seen[name] = self._identity(name)
        return self._seen[name][0]

    def find(self, name: str) -> Path | None:
        """The file's path, or None if there is no such file or the name is not a valid one."""
        with contextlib.suppress(ArgumentError):
            return path if os.path.isfile(path := self(name)) else None
        return None

    def names(self) -> list[str]:
        self._listed = file_names(self.folder)
        return self._listed

    def forget(self, name: str) -> None:
        """Stops watching a file that is no part of the save, such as a log, and so may change."""
        self._seen.pop(name, None)

    def is_current(self) -> bool:
        if self._listed is not None and self._listed != file_names(self.folder):
            return False
        return all(self._identity(name) == identity for name, identity in self._seen.items())

    def _identity(self, name: str) -> _Identity:
        commit, relative = self.folder / COMMIT, inside(name)
        is_pending = saving.is_plain_folder(commit) and os.path.isfile(commit / relative)
        path = (commit if is_pending else self.folder) / relative
        try:
            found = path.stat()
        except OSError:
            return path, None
        return path, (found.st_ino, found.st_mtime_ns, found.st_size) if stat.S_ISREG(found.st_mode) else None


def read(folder: Path, reader: Callable[[Snapshot], _Result]) -> _Result:
    """Calls `reader` on the folder, and again if a save happened meanwhile. It must therefore have no side effects.

    An undisturbed load takes no lock, and so needs no right to write and leaves no trace.
    """
    if not folder.is_dir():
        if not folder.exists():
            raise MissingFileError(f"there is no folder {folder}")
        with opened(folder) as source:
            raise source.error("is a file, but a folder was expected")
    finish_interrupted(folder)
    with contextlib.ExitStack() as stack:
        for attempt in range(_MOST_READS):
            if attempt == 1:
                with contextlib.suppress(OSError):
                    stack.enter_context(locked(folder))
            snapshot = Snapshot(folder)
            try:
                result = reader(snapshot)
            except Exception:
                if snapshot.is_current():
                    raise
            else:
                if snapshot.is_current():
                    return result
                del result
    raise StorageError(f"cannot load from {folder}: its files keep changing")


def read_file(path: Path, reader: Callable[[Source], _Result]) -> _Result:
    def read_it(locate: Snapshot) -> _Result:
        with opened(locate(path.name)) as source:
            return reader(source)

    finish_interrupted(real(path).parent)
    return read(path.parent, read_it)


def file_names(folder: Path) -> list[str]:
    """Every file of the folder's latest save, and any others that lie there."""
    names, entered = set(), [real(folder)]

    def should_enter(path: Path) -> bool:
        if path.name in _TOOLS_FOLDERS or path.name.startswith(OWN):
            return False
        if path.is_symlink():
            target = real(path)
            if not may_follow(path) or any(target.is_relative_to(old) or old.is_relative_to(target) for old in entered):
                return False
            entered.append(target)
        return True

    # In the order in which files move, so that none is missed.
    for root in [folder / COMMIT] * saving.is_plain_folder(folder / COMMIT) + [folder]:
        for parent, folders, files in os.walk(root, followlinks=True):
            folders[:] = [name for name in sorted(folders) if should_enter(Path(parent, name))]
            saved = (Path(parent, name) for name in files if not _NOT_SAVED.fullmatch(name))
            names |= {path.relative_to(root).as_posix() for path in saved}
    return sorted(names)
