"""Which releases have a Paddle name. `tests/legacy/record_names.py` asks the releases, and writes the table."""

import functools
import json
from pathlib import Path

from oarlock.errors import UNSUPPORTED_ADVICE

Releases = frozenset[str]

OLDEST, DEFAULT, NEWEST = frozenset({"1.6"}), frozenset({"1.8"}), frozenset({"2.6"})
FIRST_GENERATION, SECOND_GENERATION = OLDEST | DEFAULT, NEWEST | {"2.4"}
SINCE_1_7, ALL = DEFAULT | SECOND_GENERATION, FIRST_GENERATION | SECOND_GENERATION
_THIRD_GENERATION = frozenset({"3.3"})  # which is not emulated

_BEFORE_THE_TABLE = {
    "paddle.fluid.dygraph.load_persistables": OLDEST,
    "paddle.fluid.dygraph.save_persistables": OLDEST,
    "paddle.trainer": DEFAULT,
    "paddle.trainer_config_helpers": DEFAULT,
    "paddle.v2": DEFAULT,
}


@functools.cache
def _table() -> dict[str, Releases]:
    groups = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    return _BEFORE_THE_TABLE | {
        f"{module}.{name}": frozenset(releases.split())
        for releases, modules in groups.items()
        for module, names in modules.items()
        for name in names.split()
    }


def _prefixes(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[:count]) for count in range(2, len(parts) + 1)]


def releases_with(name: str) -> tuple[str, Releases]:
    """The part of a dotted name that narrows the releases most, and those releases.

    A name of Paddle 3 only counts against 1.x: in older code it is a slip for torch's, on a line that never runs.
    """
    narrowest, releases = name, ALL
    for prefix in _prefixes(name):
        found = _table().get(prefix, ALL)
        if (found := SECOND_GENERATION if found == _THIRD_GENERATION else found) < releases:
            narrowest, releases = prefix, found
    return narrowest, releases


def members_of(module: str) -> list[str]:
    return [name.rpartition(".")[2] for name in _table() if name.rpartition(".")[0] == module]


def explain_missing(name: str, hint: str = "") -> tuple[str, str]:
    """The cause and the advice of the error for a name that oarlock lacks."""
    if any(_table().get(prefix) == _THIRD_GENERATION for prefix in _prefixes(name)):
        return f"only Paddle 3 has {name}", "oarlock runs programs for the releases up to 2.6."
    return f"oarlock has no {name}", f"{hint} {UNSUPPORTED_ADVICE}".lstrip()
