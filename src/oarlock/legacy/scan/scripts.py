"""Picks the files that can be run, and works out the command for each from the modules that it imports."""

import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from oarlock.legacy.release.choice import Choice, ProgramAnalysis
from oarlock.legacy.release.program import files_along, read_file
from oarlock.legacy.scan.sources import SourceFile

_RUN_FROM_ABOVE = ("tools", "scripts", "bin")


class Script(NamedTuple):
    files: list[SourceFile]  # itself, then all that it imports from the repository
    generation: str
    reason: str | None  # for its release
    flags: dict[str, tuple[Path, int | None]]  # each with the place that calls for it
    command: str


def scripts_among(sources: Sequence[SourceFile], root: Path, is_named: bool) -> Iterator[Script]:
    """A file that the user named is a script, whatever it looks like."""
    by_parts = {source.path.parts: source for source in sources}
    imported = {source: dict(_imported(source, by_parts, root)) for source in sources}
    libraries = {each for found in imported.values() for each in found}
    for source in sources:
        looks_runnable = source.has_main or (source.does_work and source not in libraries)
        if is_named or (looks_runnable and source.path.name not in ("__init__.py", "setup.py")):
            files = [source]
            for each in files:
                files += [module for module in imported[each] if module not in files]
            if any(each.generation for each in files):
                analysis = _analysis(source, by_parts, root)
                choice = analysis.choice()
                flags = dict(_flags(files, analysis.python2_reason() is not None))
                above = max(imported[source].values(), default=0)
                command = _command(source, list(flags), above, by_parts)
                yield Script(files, _generation(files, choice), choice and choice.reason, flags, command)


def _imported(
    source: SourceFile, by_parts: dict[tuple[str, ...], SourceFile], root: Path
) -> Iterator[tuple[SourceFile, int]]:
    """The local modules that a source imports, each with how many folders up it lies: scripts extend `sys.path`."""
    here = source.path.parent.parts
    for level, name in sorted(source.imports):
        parts = tuple(filter(None, name.split(".")))
        for depth in [len(here) - level + 1] if level else range(len(here), len(root.parts) - 1, -1):
            stems = [here[:depth] + parts[:count] for count in range(bool(parts), len(parts) + 1)]
            paths = [
                path for stem in stems if stem for path in ((*stem, "__init__.py"), (*stem[:-1], f"{stem[-1]}.py"))
            ]
            if found := [by_parts[path] for path in paths if by_parts.get(path, source) is not source]:
                yield from ((each, len(here) - depth) for each in found)
                break


def _analysis(source: SourceFile, by_parts: dict[tuple[str, ...], SourceFile], root: Path) -> ProgramAnalysis:
    """Analyses a script as `oarlock run` would, but follows no link out of the scanned folder."""

    def read(path: Path) -> bytes:
        leads_out = path.is_relative_to(root) and not Path(os.path.realpath(path)).is_relative_to(root)
        return b"" if leads_out else read_file(path)

    top = _module_root(source, by_parts)
    packages = files_along(top, source.path.parent.relative_to(top).parts) if top else []
    return ProgramAnalysis({path: read(path) for path in [*packages, source.path]}, top or source.path.parent, read)


def _generation(files: list[SourceFile], choice: Choice | None) -> str:
    """The script's release, or "v1" or "v2" if it uses an API from before fluid."""
    release, shown = choice.release if choice else "1.8", [each.generation for each in files]
    before_fluid = (each for each in (shown[0], "v1", "v2") if each in ("v1", "v2") and each in shown)
    return next(before_fluid, release) if release == "1.8" else release


def _flags(files: list[SourceFile], is_v2: bool) -> Iterator[tuple[str, tuple[Path, int | None]]]:
    # In a library that is written for both, a stray `xrange` is an oversight in code that nobody runs.
    is_ported = any("six" in each.needs for each in files)
    telling = [each for each in files if each is files[0] or not (is_ported and each.parses_in_python3)]
    if not is_v2 and (old := next((each for each in telling if each.python2_line), None)):
        yield "--python2", (old.path, old.python2_line)
    is_on = any(each.prefers_gpu for each in files)
    places = ((each.path, line) for each in files for line, optional in each.gpu_lines.items() if is_on or not optional)
    if place := next(places, None):
        yield "--device cpu", place


def _module_root(source: SourceFile, by_parts: dict[tuple[str, ...], SourceFile]) -> Path | None:
    """For a script with relative imports, the folder from which `-m` runs it."""
    if not (levels := max((level for level, _ in source.imports), default=0)):
        return None
    folder = source.path.parent
    while folder != folder.parent and (levels > 0 or (*folder.parts, "__init__.py") in by_parts):
        folder, levels = folder.parent, levels - 1
    return folder


def _command(source: SourceFile, flags: list[str], above: int, by_parts: dict[tuple[str, ...], SourceFile]) -> str:
    """The shell command that runs a script, whose imports lie up to `above` folders higher.

    It starts in the script's own folder, where old scripts expect their data, or above a folder such as `tools`.
    """
    folder, name, path = source.path.parent, source.path.name, ""
    target = shlex.quote(f"./{name}" if name.startswith("-") else name)
    if top := _module_root(source, by_parts):
        folder = top
        target = f"-m {shlex.quote('.'.join(source.path.relative_to(folder).with_suffix('').parts))}"
    elif above == 1 and folder.name in _RUN_FROM_ABOVE:
        folder, target, path = folder.parent, shlex.quote(f"{folder.name}/{name}"), "."
    else:
        path = "/".join([".."] * above)
    variable = f"PYTHONPATH={path} " if path and not source.extends_path else ""
    here = Path(os.path.realpath(os.curdir))
    shown = str(folder.relative_to(here) if folder.is_relative_to(here) else folder)
    change = "" if folder == here else f"cd {shlex.quote('./' * shown.startswith('-') + shown)} && "
    return change + variable + " ".join(["oarlock run", *flags, target])
