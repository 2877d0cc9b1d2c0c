"""Ways to share variables out among parameter servers."""

import zlib
from collections.abc import Sequence

from oarlock.ir.variable import Variable


class PSDispatcher:
    def __init__(self, pserver_endpoints: Sequence[str]) -> None:
        self.eps = pserver_endpoints
        self.reset()

    def reset(self) -> None:
        self._step = 0


class RoundRobin(PSDispatcher):
    def dispatch(self, varlist: Sequence[Variable]) -> list[str]:
        start, self._step = self._step, self._step + len(varlist)
        return [self.eps[at % len(self.eps)] for at in range(start, self._step)]


class HashName(PSDispatcher):
    """Assigns each variable to a server by a hash of its name.

    Differs: its hash is the same in every process, which Python's is not.
    """

    def dispatch(self, varlist: Sequence[Variable]) -> list[str]:
        names = [each.name() if callable(each.name) else each.name for each in varlist]
        return [self.eps[zlib.crc32(name.encode()) % len(self.eps)] for name in names]
