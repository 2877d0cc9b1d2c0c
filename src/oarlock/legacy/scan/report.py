"""Scans a path, and gives what `oarlock scan --json` prints."""

import os
from collections import Counter, defaultdict
from pathlib import Path

from oarlock.legacy.scan.api import KINDS, Verdict
from oarlock.legacy.scan.files import Listing
from oarlock.legacy.scan.libraries import not_installed
from oarlock.legacy.scan.saves import Saves
from oarlock.legacy.scan.schema import NameEntry, Report, ScriptEntry
from oarlock.legacy.scan.scripts import Script, scripts_among
from oarlock.legacy.scan.sources import SourceFile, Unreadable, read_source
from oarlock.legacy.uses import Use

CLEAR, BLOCKED, INCOMPLETE = 0, 1, 3
_NO_MODELS = frozenset({".py", ".md", ".txt", ".json", ".xml", ".jpg", ".jpeg", ".png", ".wav", ".flac", ".npy"})


def scan(path: Path) -> Report:
    listing = Listing(Path(os.path.realpath(path)))
    root, is_file = listing.root, listing.path != listing.root
    sources, saves, notebooks = [], Saves(root, listing.unread), 0
    for files in listing:
        saves.look_at([each for each in files if each.suffix.lower() not in _NO_MODELS], alone=is_file)
        notebooks += sum(each.suffix == ".ipynb" for each in files)
        for each in files:
            if each.suffix.lower() == ".py" or (is_file and not saves.found):
                try:
                    sources.append(read_source(each))
                except Unreadable as error:
                    listing.unread[each] = str(error)

    def shown(file: Path) -> str:
        return file.relative_to(root).as_posix()

    def described(script: Script) -> ScriptEntry:
        lacking = {verdict.name for each in script.files for verdict, use in each.findings if _blocks(verdict, use)}
        return {
            "file": shown(script.files[0].path),
            "generation": script.generation,
            "reason": script.reason and script.reason.replace(f"{root}{os.sep}", ""),
            "command": script.command,
            "flags": [{"flag": flag, "file": shown(file), "line": line} for flag, (file, line) in script.flags.items()],
            "blocked_by": sorted(lacking),
        }

    names, scripts = _names(sources, root), list(scripts_among(sources, root, is_file))
    is_blocked = any(each["blocks"] for each in names) or any(each.lacking or each.problems for each in saves.found)
    return {
        "path": str(path),
        "status": BLOCKED if is_blocked else INCOMPLETE if listing.unread else CLEAR,
        "python_files": len(sources),
        "python2_files": [shown(each.path) for each in sources if each.python2_line],
        "generations": dict(Counter(each.generation for each in sources if each.generation).most_common()),
        "names": names,
        "models": [
            {
                "path": shown(each.path),
                "format": each.format,
                "unsupported": each.lacking,
                "problems": [problem.replace(f"{root}{os.sep}", "") for problem in each.problems],
            }
            for each in saves.found
        ],
        "not_installed": [
            {"module": module, "file": shown(file), "line": line}
            for module, (file, line) in not_installed(scripts, sources).items()
        ],
        "scripts": list(map(described, scripts)),
        "unread": [{"file": shown(file), "reason": reason} for file, reason in sorted(listing.unread.items())],
        "outward_links": [shown(each) for each in listing.outward_links],
        "notebooks": notebooks,
    }


def _blocks(verdict: Verdict, use: Use) -> bool:
    return verdict.kind == "raises" or (verdict.kind == "missing" and not use.guarded)


def _names(sources: list[SourceFile], root: Path) -> list[NameEntry]:
    """An entry for each Paddle name with a problem: the most serious first, then those used in most files."""
    places: defaultdict[tuple[str, str], dict[tuple[str, int], bool]] = defaultdict(dict)
    notes: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    blocking = set()
    for source in sources:
        file = source.path.relative_to(root).as_posix()
        for verdict, use in source.findings:
            key = verdict.kind, verdict.name
            places[key][file, use.line] = use.guarded and places[key].get((file, use.line), True)
            notes[key][verdict.note] = None
            blocking |= {key} if _blocks(verdict, use) else set()

    def rank(key: tuple[str, str]) -> tuple[int, bool, int, str]:
        return KINDS.index(key[0]), key not in blocking, -len({file for file, _ in places[key]}), key[1]

    return [
        {
            "name": key[1],
            "kind": key[0],
            "blocks": key in blocking,
            "note": " ".join(notes[key]),
            "uses": [{"file": file, "line": line, "guarded": on} for (file, line), on in sorted(places[key].items())],
        }
        for key in sorted(places, key=rank)
    ]
