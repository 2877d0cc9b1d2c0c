"""Which releases have a Paddle name. `tests/legacy/record_names.py` asks the releases, and writes the table."""

import functools
import json
from pathlib import Path

Releases = frozenset[str]

OLDEST, DEFAULT, NEWEST = frozenset({"1.6"}), frozenset({"1.8"}), frozenset({"2.4"})
FIRST_GENERATION, SINCE_1_7, ALL = OLDEST | DEFAULT, DEFAULT | NEWEST, OLDEST | DEFAULT | NEWEST

_BEFORE_THE_TABLE = {
    "paddle.fluid.dygraph.load_persistables": OLDEST,
    "paddle.fluid.dygraph.save_persistables": OLDEST,
    "paddle.trainer": DEFAULT,
    "paddle.trainer_config_helpers": DEFAULT,
    "paddle.v2": DEFAULT,
}


@functools.cache
def _table() -> dict[str, Releases]:
    groups = json.loads(Path(__file__).with_name("names.json").read_bytes())
    return _BEFORE_THE_TABLE | {
        f"{module}.{name}": frozenset(releases.split())
        for releases, modules in groups.items()
        for module, names in modules.items()
        for name in names.split()
    }


def releases_with(name: str) -> tuple[str, Releases]:
    """The part of a dotted name that narrows the releases most, and those releases."""
    parts, narrowest, releases = name.split("."), name, ALL
    for count in range(2, len(parts) + 1):
        prefix = ".".join(parts[:count])
        if (found := _table().get(prefix, ALL)) < releases:
            narrowest, releases = prefix, found
    return narrowest, releases


def members_of(module: str) -> list[str]:
    return [name.rpartition(".")[2] for name in _table() if name.rpartition(".")[0] == module]
