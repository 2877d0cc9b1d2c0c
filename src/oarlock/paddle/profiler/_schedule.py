"""Which steps a profiler records."""

import enum
from collections.abc import Callable

from oarlock.errors import ArgumentError


class ProfilerState(enum.Enum):
    CLOSED = 0
    READY = 1
    RECORD = 2
    RECORD_AND_RETURN = 3  # the last step of a recording


Scheduler = Callable[[int], ProfilerState]


def make_scheduler(*, closed: int, ready: int, record: int, repeat: int = 0, skip_first: int = 0) -> Scheduler:
    """After `skip_first` steps, cycles through so many steps of each state, `repeat` times or with 0 for ever."""
    if min(closed, ready, record - 1, repeat, skip_first) < 0:
        raise ArgumentError("a schedule must record one or more steps, and no count may be negative")

    def state_of(step: int) -> ProfilerState:
        cycle, position = divmod(step - skip_first, closed + ready + record)
        if cycle < 0 or 0 < repeat <= cycle:
            return ProfilerState.CLOSED
        return ProfilerState(sum(position >= start for start in (closed, closed + ready, closed + ready + record - 1)))

    return state_of
