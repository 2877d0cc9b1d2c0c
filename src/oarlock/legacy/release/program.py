"""Finds and parses the local modules that a script imports. Nothing is run or imported."""

import functools
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from oarlock.legacy.python2.choice import is_local
from oarlock.legacy.release.clues import Clues, Import, parse

LARGEST = 5_000_000  # bytes; a tree takes a hundred times as much memory
_MOST_LEVELS = 4


class Module(NamedTuple):
    path: Path
    source: bytes
    clues: Clues
    imports: list[tuple[Path, Import]]


def read_file(path: Path) -> bytes:
    """The file's bytes, or none if it cannot be read: running the program will then say what is wrong."""
    try:
        return path.read_bytes() if path.is_file() and path.stat().st_size <= LARGEST else b""
    except OSError:
        return b""


@functools.lru_cache(maxsize=4096)  # a scan meets a module again for each script
def clues_in(source: bytes) -> Clues:
    try:
        return Clues(parse(source))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return Clues(parse(b""))


def project_folders(folder: Path) -> Iterator[Path]:
    """The folder and those above it, as far as the top of its repository. A home or temporary folder is no project."""
    yield folder
    shared = (Path(os.path.expanduser("~")), Path(tempfile.gettempdir()), Path(folder.anchor))
    for above in folder.parents[:_MOST_LEVELS]:
        if above in shared or os.path.exists(folder / ".git"):
            return
        yield (folder := above)


def modules_of(starts: dict[Path, bytes], root: Path, read: Callable[[Path], bytes] = read_file) -> dict[Path, Module]:
    """Every local module that `starts`, the sources that run first, may import. `root` heads `sys.path`."""
    on_path = [root, *(Path(os.path.realpath(entry)) for entry in sys.path if entry)]
    # Where programs add to `sys.path`, or their users to PYTHONPATH.
    likely = list(project_folders(root))
    packages = [*filter(None, map(_top_package, starts))]
    modules: dict[Path, Module] = {}
    paths = list(starts)
    for path in paths:
        source = starts[path] if path in starts else read(path)
        module = modules[path] = Module(path, source, clues_in(source), [])
        bases = (path.parent, *project_folders(root))
        likely += [Path(os.path.normpath(base / each)) for each in module.clues.folders for base in bases]
        for each in module.clues.modules:
            for file in _files_of(each, path, [*on_path, path.parent, *likely]):
                if is_local(str(file)) or any(map(file.is_relative_to, packages)):
                    module.imports.append((file, each))
                    paths += [file] * (file not in paths)
    return modules


def _top_package(path: Path) -> Path | None:
    """The outermost package around a file. Its modules count as the program's own, even if it is installed."""
    top = None
    for folder in path.parents:
        if not os.path.isfile(folder / "__init__.py"):
            break
        top = folder
    return top


def _files_of(wanted: Import, importer: Path, folders: Sequence[Path]) -> list[Path]:
    parts = wanted.module.split(".")
    if wanted.level:
        return files_along(importer.parents[min(wanted.level, len(importer.parents)) - 1], ["", *parts])
    if parts[0] in ("paddle", "oarlock", *sys.builtin_module_names):
        return []
    return next(filter(None, (files_along(folder, parts) for folder in folders)), [])


def files_along(folder: Path, parts: Sequence[str]) -> list[Path]:
    """The files that run when the module with this dotted name is imported from the folder."""
    files, stem = [], str(folder)
    for part in parts:
        stem = os.path.join(stem, part)
        if os.path.isfile(package := os.path.join(stem, "__init__.py")):
            files.append(package)
        elif os.path.isfile(f"{stem}.py"):
            return [*map(Path, files), Path(f"{stem}.py")]
        elif not os.path.isdir(stem):
            break
    return list(map(Path, files))
