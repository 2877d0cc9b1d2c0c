"""The versions of Paddle that a project's requirements or READMEs ask for."""

import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from oarlock.ir.release_names import ALL, Releases
from oarlock.ir.releases import nearest_release

_PUBLISHED = ("1.0.2", "1.5.2", "1.6.3", "1.7.2", "1.8.5", "2.0.2", "2.2.2", "2.4.2", "2.5.2", "2.6.2", "3.0.0")
_FILES = re.compile(
    r"(.*requirements?.*\.(txt|in)|environment.*\.ya?ml|Pipfile|pyproject\.toml|setup\.(py|cfg))", re.IGNORECASE
)
_READMES = re.compile(r"readme[\w-]*(\.(md|rst|txt))?", re.IGNORECASE)
_NUMBER = r"\d+(?:\.[\d*]+)*"
_BOUND = rf"(?:[<>=!~^]=*\s*)v?{_NUMBER}(?:[-.]?(?:a|b|rc|post|dev)\d*)*(?:\+[\w.]+)?"
# As pip, conda, Pipenv and Poetry write it, or in the name of a wheel.
_REQUIREMENT = re.compile(
    rf"""(?<![\w.-])paddlepaddle(?:[-_][a-z]+)?(?:-(?P<wheel>{_NUMBER})\S*\.whl|(?:\[\w*\])?[\s(]*
    (?:=\s*(?:\{{\s*version\s*=\s*)?["'](?P<bare>{_NUMBER})?)?(?P<bounds>(?:{_BOUND}[\s,]*)*))""",
    re.IGNORECASE | re.VERBOSE,
)
_INCLUSION = re.compile(r"\s*(?:-r|--requirement|-c|--constraint)[\s=]*(\S+)")


def releases_within(bounds: str) -> Releases:
    """The emulated releases that satisfy bounds such as `>=1.7,<2`. All, if the bounds are invalid or fit none."""
    from packaging.specifiers import InvalidSpecifier, SpecifierSet
    from packaging.version import Version

    try:
        allowed = SpecifierSet(bounds)
    except InvalidSpecifier:
        return ALL
    named = [each.version.removesuffix(".*") for each in allowed]
    found = [Version(each) for each in allowed.filter([*_PUBLISHED, *named], prereleases=True)]
    found = [each for each in found if any(each.release)]  # 0.0.0 is a build from source
    return frozenset(nearest_release(1_000_000 * each.major + 1_000 * each.minor) for each in found) or ALL


def requirements_in(folder: Path, read: Callable[[Path], bytes]) -> Iterator[tuple[Path, int, str, Releases]]:
    """Each line that asks for some versions of Paddle: its file, its number, what it says and the releases."""
    beside = [path for path in folder.glob("*") if _FILES.fullmatch(path.name)]
    return _asked_in(sorted([*beside, *folder.glob("requirements/*.txt")]), read)


def readme_pins_in(folder: Path, read: Callable[[Path], bytes]) -> Iterator[tuple[Path, int, str, Releases]]:
    """Each line of the folder's READMEs that asks for some versions of Paddle, as `requirements_in` gives them."""
    return _asked_in(sorted(path for path in folder.glob("*") if _READMES.fullmatch(path.name)), read)


def _asked_in(paths: list[Path], read: Callable[[Path], bytes]) -> Iterator[tuple[Path, int, str, Releases]]:
    for path in paths:
        data = read(path)
        # JSON's rule tells UTF-8, UTF-16 and UTF-32 apart, with or without a byte order mark.
        for number, line in enumerate(data.decode(json.detect_encoding(data), "replace").splitlines(), 1):
            line = line.partition("#")[0]
            if included := _INCLUSION.match(line):
                paths += {Path(os.path.normpath(path.parent / included[1]))}.difference(paths)
            for found in _REQUIREMENT.finditer(line):
                if (releases := releases_within(_as_for_pip(found))) != ALL:
                    yield path, number, found[0].strip(" \t,"), releases


def _as_for_pip(found: re.Match[str]) -> str:
    if exact := found["wheel"] or found["bare"]:
        return f"=={exact}"
    bounds = ",".join(re.sub(r"\s", "", each) for each in re.findall(_BOUND, found["bounds"], re.IGNORECASE))
    bounds = re.sub(r"(?<![<>=!~])(===|=|~)(?=\d)", "==", bounds).replace("^", ">=")
    return re.sub(r"([<>]=?[\d.]+)\.\*", r"\1", bounds)
