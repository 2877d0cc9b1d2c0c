"""Runs a repository's `hubconf.py`, from a folder or from an archive that is downloaded once."""

import builtins
import importlib.util
import os
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from oarlock.errors import ArgumentError, MissingFileError, RunError
from oarlock.frontend.downloads.archives import unpack
from oarlock.frontend.downloads.transfer import retrieve
from oarlock.frontend.layers.common import choice
from oarlock.ir.aliases import PathLike
from oarlock.storage.folder import as_path

HUB_DIR = os.path.expanduser("~/.cache/paddle/hub")
# Each site's default branch, and the address of a branch's archive.
_SITES = {
    "github": ("main", "https://github.com/{}/{}/archive/{}.zip"),
    "gitee": ("master", "https://gitee.com/{}/{}/repository/archive/{}.zip"),
}


def list(repo_dir: PathLike, source: str = "github", force_reload: bool = False) -> builtins.list[str]:
    """Names the entry points. `repo_dir` is `OWNER/NAME[:BRANCH]`, or with `source="local"` a folder."""
    found = vars(_hubconf(repo_dir, source, force_reload))
    return sorted(name for name, value in found.items() if callable(value) and not name.startswith("_"))


def help(repo_dir: PathLike, model: str, source: str = "github", force_reload: bool = False) -> str | None:
    """Returns an entry point's docstring."""
    return _entry_point(_hubconf(repo_dir, source, force_reload), model).__doc__


def load(
    repo_dir: PathLike, model: str, source: str = "github", force_reload: bool = False, **kwargs: object
) -> object:
    """Calls an entry point with the keyword arguments, and returns its result."""
    module = _hubconf(repo_dir, source, force_reload)
    if lacking := [name for name in getattr(module, "dependencies", None) or () if not _is_installed(name)]:
        raise RunError(f"{module.__file__} needs {', '.join(lacking)}, which cannot be imported")
    return _entry_point(module, model)(**kwargs)


def _is_installed(name: str) -> bool:
    try:
        importlib.import_module(name)
    except ImportError:
        return False
    return True


def _entry_point(module: ModuleType, name: str) -> Callable[..., object]:
    if not callable(entry := vars(module).get(name)):
        raise RunError(f"{module.__file__} has no entry point {name!r}", "paddle.hub.list names those that it has.")
    return entry


def _hubconf(repo_dir: PathLike, source: str, force_reload: bool) -> ModuleType:
    is_local = choice("source", source, *_SITES, "local") == "local"
    path = (as_path(repo_dir) if is_local else _fetched(str(repo_dir), source, force_reload)).absolute() / "hubconf.py"
    spec = importlib.util.spec_from_file_location("hubconf", path)
    if not (spec and spec.loader and path.is_file()):
        raise MissingFileError(f"there is no file {path}")
    module = importlib.util.module_from_spec(spec)
    sys.modules["hubconf"] = module
    sys.path.insert(0, str(path.parent))
    try:
        spec.loader.exec_module(module)
    finally:
        sys.path.remove(str(path.parent))
        sys.modules.pop("hubconf", None)
    return module


def _fetched(repository: str, source: str, again: bool) -> Path:
    """Returns the repository's folder in the cache. An older copy stays until the new one is whole."""
    if not (match := re.fullmatch(r"([\w.-]+)/([\w.-]+)(?::([^\s:\\]+))?", repository)):
        advice = "For a folder, pass source='local'."
        raise ArgumentError(f"a repository is 'OWNER/NAME' or 'OWNER/NAME:BRANCH', but got {repository!r}", advice)
    default_branch, address = _SITES[source]
    parts = match[1], match[2], match[3] or default_branch
    target = Path(HUB_DIR, "_".join(parts).replace("/", "_"))
    if again or not target.exists():
        os.makedirs(HUB_DIR, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=HUB_DIR) as staging:
            advice = f"and unpack it as {target}"
            retrieve(address.format(*parts), archive := Path(staging, f"{target.name}.zip"), None, instead=advice)
            contents = unpack(archive, Path(staging, "new"))
            if target.exists():
                target.rename(Path(staging, "old"))
            contents.rename(target)
    return target
