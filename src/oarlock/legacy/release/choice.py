"""Weighs what a program's sources and requirements say, and chooses its release."""

import enum
import functools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from oarlock.errors import Site
from oarlock.ir import release_names as names
from oarlock.ir.release_names import Releases
from oarlock.legacy.collector import collector_paused
from oarlock.legacy.python2.choice import is_python3_only
from oarlock.legacy.release.clues import CONDITION, PROBE, Clue, Context
from oarlock.legacy.release.program import Module, modules_of, project_folders, read_file
from oarlock.legacy.release.versions import readme_pins_in, requirements_in

_PREFERRED = ("1.8", "2.4", "2.6", "1.6")
_BUILDS_STATICALLY = re.compile(r"paddle\.fluid\.(data|layers\.(io\.)?(data|py_reader))$")
_LEAVES_DYGRAPH = re.compile(r"\.(enable_static|disable_dygraph)$")


class Weight(enum.IntEnum):
    """The kinds of evidence, the strongest first. A weaker kind chooses only among what the stronger ones leave."""

    STATIC = enum.auto()  # it certainly calls `fluid.data` without `enable_static`, which fails on 2.x
    CERTAIN = enum.auto()  # code that runs at an import, or is called under no condition
    REQUIRED = enum.auto()  # a version in a requirements file
    FITS_1X = enum.auto()  # `enable_static` is called only where it exists, or static data may be made without it
    CONDITIONAL = enum.auto()  # code under some other condition
    FLUID = enum.auto()  # any use of paddle.fluid
    README = enum.auto()  # a version of Paddle 2 in a README
    UNUSED = enum.auto()  # a function that no code names
    PROBED = enum.auto()  # code that runs only if a probe or a test of the version allows


class Evidence(NamedTuple):
    weight: Weight
    releases: Releases
    site: Site
    what: str

    def __str__(self) -> str:
        return f"{self.site} {self.what}"


class Choice(NamedTuple):
    release: str
    reason: str


class ProgramAnalysis:
    """The evidence of a release in a program's sources and requirements, and the choice that follows from it."""

    def __init__(self, starts: dict[Path, bytes], root: Path, read: Callable[[Path], bytes] = read_file) -> None:
        """`starts` are the script, or the files that `-m` runs, with their sources. `root` heads `sys.path`."""
        with collector_paused():
            self.modules = modules_of(starts, root, read)
            self._uses = list(_Reachability(self.modules, starts).uses())
        folder = next(reversed(starts)).parent if starts else root
        pins = [each for each in _asked(Weight.README, folder, read) if each.releases <= names.SECOND_GENERATION]
        found = [*self._of_code(), *_asked(Weight.REQUIRED, folder, read), *pins]
        self.evidence = sorted(found, key=lambda each: each.weight)

    def choice(self, allowed: Releases = names.ALL) -> Choice | None:
        """The best supported of the allowed releases, or None if there is no evidence."""
        deciding: list[Evidence] = []
        for weight in Weight:
            found = [each for each in self.evidence if each.weight == weight]
            votes = {release: sum(release in each.releases for each in found) for release in allowed}
            if (best := frozenset(release for release in allowed if votes[release] == max(votes.values()))) != allowed:
                deciding, allowed = deciding + found, best
        if not deciding:
            return None
        release = next(each for each in _PREFERRED if each in allowed)
        reason = min((each for each in deciding if release in each.releases), key=lambda each: len(each.releases))
        against = (each for each in self.evidence if release not in each.releases and each.weight <= Weight.REQUIRED)
        contrary = next(against, None)
        return Choice(release, f"{reason}, although {contrary}" if contrary else str(reason))

    def python2_reason(self) -> str | None:
        """Why the program is Python 2, if it imports `paddle.v2`, which ran only there, and has not been ported."""
        uses = (site for weight, site, clue in self._uses if clue.name == "paddle.v2" and weight < Weight.PROBED)
        site = next(uses, None)
        if site and not any(is_python3_only(each.source, str(each.path)) for each in self.modules.values()):
            return f"{site} uses paddle.v2"
        return None

    def _of_code(self) -> Iterator[Evidence]:
        switches = [use for use in self._uses if _LEAVES_DYGRAPH.search(use[2].name) and use[0] != Weight.UNUSED]
        uses_fluid = False
        for weight, site, clue in self._uses:
            # 2.6's names work as 2.4 too, so only a line that is likely to run is worth the change to 0-D tensors.
            if weight >= Weight.UNUSED and clue.releases == names.NEWEST:
                yield Evidence(weight, names.SECOND_GENERATION, site, f"uses {clue.name}")
            elif clue.releases != names.ALL:
                yield Evidence(weight, clue.releases, site, f"uses {clue.name}")
            if weight < Weight.FLUID and clue.name.startswith("paddle.fluid"):
                uses_fluid = True
                yield Evidence(Weight.FLUID, names.FIRST_GENERATION, site, "uses paddle.fluid")
            if weight < Weight.FLUID and not switches and _BUILDS_STATICALLY.match(clue.name):
                kind = Weight.STATIC if weight == Weight.CERTAIN else Weight.FITS_1X
                yield Evidence(kind, names.FIRST_GENERATION, site, f"uses {clue.name} with no paddle.enable_static()")
        for weight, site, clue in switches:
            if weight == Weight.PROBED:
                kind = Weight.FITS_1X if uses_fluid else Weight.FLUID
                yield Evidence(kind, names.FIRST_GENERATION, site, f"calls {clue.name} only where it exists")


class _Reachability:
    """Rates how likely each line is to run, by the most certain chain of imports and references that reaches it."""

    def __init__(self, modules: dict[Path, Module], starts: Collection[Path]) -> None:
        self._modules, self._starts = modules, starts
        self._flags = _flags([pair for module in modules.values() for pair in module.clues.derived])
        self._named = {_key(name, each) for each in modules.values() for name, _ in each.clues.mentions}
        self._best: dict[object, Weight] = dict.fromkeys(starts, Weight.CERTAIN)  # by path, and by `_key`
        while sum(map(self._improve, modules.values())):
            pass

    def uses(self) -> Iterator[tuple[Weight, Site, Clue]]:
        for path, module in self._modules.items():
            for clue in module.clues.clues:
                yield self._weight(clue.context, path), Site(str(path), clue.line), clue

    def _improve(self, module: Module) -> bool:
        weight_of, improved = functools.cache(lambda context: self._weight(context, module.path)), False
        named = ((_key(name, module), context) for name, context in module.clues.mentions)
        for key, context in [*((file, each.context) for file, each in module.imports), *named]:
            if weight_of(context) < self._best.get(key, Weight.PROBED):
                self._best[key], improved = weight_of(context), True
        return improved

    def _weight(self, context: Context, path: Path) -> Weight:
        weights = [self._best.get(path, Weight.PROBED)]
        for name in context.owners:
            found = [self._best.get(key, Weight.PROBED) for key in (name, (path, name)) if key in self._named]
            weights.append(min(found, default=Weight.UNUSED))
        weights += [Weight.PROBED] * (not self._flags.isdisjoint(context.tests))
        weights += [Weight.CONDITIONAL] * (CONDITION in context.tests)
        weights += [Weight.UNUSED] * (context.is_main and path not in self._starts)
        return max(weights)


def _key(name: str, module: Module) -> object:
    """Identifies what a name refers to: its own module's definition if there is one, or else any of that name."""
    return (module.path, name) if name in module.clues.definitions else name.lstrip(".")


def _flags(derived: Sequence[tuple[str, frozenset[str]]]) -> set[str]:
    """The variables and functions that hold the answer to a probe."""
    flags = {PROBE}
    while new := {name for name, sources in derived if name not in flags and not flags.isdisjoint(sources)}:
        flags |= new
    return flags


def _asked(weight: Weight, folder: Path, read: Callable[[Path], bytes]) -> list[Evidence]:
    """The evidence of the nearest folder whose requirements, or READMEs, name a version of Paddle."""
    lines_in = readme_pins_in if weight == Weight.README else requirements_in
    for each in project_folders(folder):
        found = [
            Evidence(weight, releases, Site(str(path), line), f"asks for {text}")
            for path, line, text, releases in lines_in(each, read)
        ]
        if found:
            return found
    return []
