"""Lists a repository's files, and never leaves it."""

import os
from collections.abc import Iterator
from pathlib import Path

_NOT_ITS_OWN = frozenset({"__pycache__", "__MACOSX", "node_modules", "site-packages", "dist-packages"})


class Listing:
    """The files under a path, except hidden files, installed packages and virtual environments."""

    def __init__(self, path: Path) -> None:
        """`path` must have its symbolic links resolved."""
        self.path, self.root = path, path if path.is_dir() else path.parent
        self.unread: dict[Path, str] = {}  # and why
        self.outward_links: list[Path] = []

    def __iter__(self) -> Iterator[list[Path]]:
        """The regular files of each folder, a folder before those inside it."""
        if self.path != self.root:
            yield [self.path]
        pending = [self.root] * (self.path == self.root)
        while pending:
            folder = pending.pop()
            try:
                files, folders = self._entries(folder)
            except OSError as error:
                self.unread[folder] = str(error.strerror)
                continue
            if folder == self.root or folder / "pyvenv.cfg" not in files:
                pending += reversed(folders)
                yield files

    def _entries(self, folder: Path) -> tuple[list[Path], list[Path]]:
        files, folders = [], []
        with os.scandir(folder) as found:
            entries = sorted(found, key=lambda entry: entry.name)
        for entry in entries:
            if entry.name.startswith(".") or entry.name in _NOT_ITS_OWN:
                continue
            path = folder / entry.name
            if entry.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(self.root):
                self.outward_links.append(path)
            elif entry.is_dir(follow_symlinks=False):  # a linked folder is met under its own name
                folders.append(path)
            elif os.path.isfile(path):
                files.append(path)
            elif path.suffix == ".py" and not os.path.isdir(path):
                self.unread[path] = "a broken link" if entry.is_symlink() else "not a regular file"
        return files, folders
