"""The two levels of a nested sequence."""

from oarlock.errors import ArgumentError
from oarlock.paddle.v2._signal import Signal

_LEVELS = ("one row for each sample", "sequences", "nested sequences")


class AggregateLevel:
    EACH_TIMESTEP = TO_NO_SEQUENCE = "non-seq"
    EACH_SEQUENCE = TO_SEQUENCE = "seq"


class ExpandLevel:
    FROM_TIMESTEP = FROM_NO_SEQUENCE = "non-seq"
    FROM_SEQUENCE = "seq"


def is_inner(what: str, level: str) -> bool:
    if level not in ("non-seq", "seq"):
        raise ArgumentError(f"{what} must be 'non-seq' or 'seq', but got {level!r}")
    return level == "seq"


def require_level(x: Signal, *levels: int) -> Signal:
    if x.level not in levels:
        raise ArgumentError(f"'{x.origin}' has {_LEVELS[x.level]}, but {_LEVELS[levels[0]]} are needed")
    return x
