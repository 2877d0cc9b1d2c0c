"""Picks the files that can be run, and works out the command for each from the modules that it imports."""

import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from oarlock.legacy.scan.sources import SourceFile

GENERATIONS = ("v1", "v2", "1.6", "1.8", "2.4")
_RUN_FROM_ABOVE = ("tools", "scripts", "bin")


class Script(NamedTuple):
    files: list[SourceFile]  # itself, then all that it imports from the repository
    generation: str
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
            if generation := _generation(files):
                flags = dict(_flags(files, generation))
                above = max(imported[source].values(), default=0)
                yield Script(files, generation, flags, _command(source, list(flags), above, by_parts))


def _imported(
    source: SourceFile, by_parts: dict[tuple[str, ...], SourceFile], root: Path
) -> Iterator[tuple[SourceFile, int]]:
    """Each with how many folders above the source it was found. Scripts often put one of those on `sys.path`."""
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


def _generation(files: list[SourceFile]) -> str | None:
    """1.8 is also what a file is taken for when it shows nothing, so an earlier one in a module overrules it."""
    shown = {each.generation for each in files}
    if files[0].generation not in (None, "1.8"):
        return files[0].generation
    return next((each for each in GENERATIONS if each in shown), None)


def _flags(files: list[SourceFile], generation: str) -> Iterator[tuple[str, tuple[Path, int | None]]]:
    # In a library that is written for both, a stray `xrange` is an oversight in code that nobody runs.
    is_ported = any("six" in each.needs for each in files)
    telling = [each for each in files if each is files[0] or not (is_ported and each.parses_in_python3)]
    if old := next((each for each in telling if each.python2_line), None):
        yield "--python2", (old.path, old.python2_line)
    if generation == "2.4" != files[0].generation:  # `oarlock run` looks for that release in the script alone
        yield "--as 2.4", (next(each.path for each in files if each.generation), None)
    is_on = any(each.prefers_gpu for each in files)
    places = ((each.path, line) for each in files for line, optional in each.gpu_lines.items() if is_on or not optional)
    if place := next(places, None):
        yield "--device cpu", place


def _command(source: SourceFile, flags: list[str], above: int, by_parts: dict[tuple[str, ...], SourceFile]) -> str:
    """It starts in the script's own folder, where old scripts expect their data, unless that is a project's tools.

    The modules that it imports lie up to `above` folders higher.
    """
    folder, name, path = source.path.parent, source.path.name, ""
    target = shlex.quote(f"./{name}" if name.startswith("-") else name)
    if levels := max((level for level, _ in source.imports), default=0):
        while folder != folder.parent and (levels > 0 or (*folder.parts, "__init__.py") in by_parts):
            folder, levels = folder.parent, levels - 1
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
