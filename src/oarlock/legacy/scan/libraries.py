"""The other libraries that a repository's scripts need."""

import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path

from oarlock.legacy.scan.scripts import Script
from oarlock.legacy.scan.sources import SourceFile


def not_installed(scripts: Sequence[Script], sources: Sequence[SourceFile]) -> dict[str, tuple[Path, int]]:
    """The missing libraries, each with its first import. Python 2 files are skipped: their standard library differs."""
    own = {name for source in sources for name in (*source.path.parent.parts, source.path.stem)}
    needed: dict[str, tuple[Path, int]] = {}
    for source in (each for script in scripts for each in script.files if not each.python2_line):
        for module, line in source.needs.items():
            needed.setdefault(module, (source.path, line))
    return {module: place for module, place in needed.items() if module not in own and not _is_found(module, place[0])}


def _is_found(module: str, importer: Path) -> bool:
    """Whether the module can be imported. It looks beside the importer too, for a scan of a single file."""
    is_beside = any(importer.with_name(name).exists() for name in (module, f"{module}.py"))
    return is_beside or module in sys.modules or importlib.util.find_spec(module) is not None
