"""The elastic rendezvous, which gives a job's machines their ranks. Torch's own would unpickle data from the store."""

import json
import time

from torch import distributed
from torch.distributed.elastic.rendezvous import (
    RendezvousHandler,
    RendezvousInfo,
    RendezvousStoreInfo,
    RendezvousTimeoutError,
)

from oarlock.errors import RunError

_PAUSE, _LONGEST_SILENCE = 0.1, 3  # seconds


class Rendezvous(RendezvousHandler):
    """A rendezvous with one round for each start of the workers.

    The machine that hosts the store ranks the others by name.
    """

    def __init__(self, store: "distributed.TCPStore", is_host: bool, name: str, size: int, seconds: float) -> None:
        self._store, self._is_host, self._name, self._size, self._seconds = store, is_host, name, size, seconds
        self._round = 0

    def next_rendezvous(self) -> RendezvousInfo:
        self._round += 1
        store, deadline = self._of_round(self._round), time.monotonic() + self._seconds
        arrival = store.add("arrivals", 1) - 1
        store.set(f"name/{arrival}", self._name)
        heard: dict[int, tuple[int, float]] = {}
        while True:
            store.add(f"beats/{arrival}", 1)
            if self._is_host:
                self._rank(store, heard)
            if store.check(["members"]):
                break
            if time.monotonic() > deadline:
                raise RendezvousTimeoutError
            time.sleep(_PAUSE)
        if arrival not in (members := json.loads(store.get("members"))):
            raise RunError(f"the job has its {self._size} machines without this one")
        address = RendezvousStoreInfo(self._store.host, self._store.port)
        return RendezvousInfo(store, members.index(arrival), self._size, address)

    def _rank(self, store: "distributed.Store", heard: dict[int, tuple[int, float]]) -> None:
        """Assigns the ranks. A machine with no recent heartbeat is left out, so that its launcher can be restarted."""
        now = time.monotonic()
        for arrival in range(store.add("arrivals", 0)):
            if (beats := store.add(f"beats/{arrival}", 0)) > heard.get(arrival, (0, 0))[0]:
                heard[arrival] = beats, now
        if len(present := [each for each, (_, last) in heard.items() if now - last < _LONGEST_SILENCE]) >= self._size:
            store.set("members", json.dumps(sorted(present, key=lambda each: store.get(f"name/{each}"))[: self._size]))

    def _of_round(self, number: int) -> "distributed.Store":
        return distributed.PrefixStore(f"oarlock/rendezvous/{number}", self._store)

    def num_nodes_waiting(self) -> int:
        """The number of machines that are waiting for a restart of the workers."""
        return self._of_round(self._round + 1).add("arrivals", 0)

    def get_backend(self) -> str:
        return "oarlock"

    def get_run_id(self) -> str:
        return "oarlock"

    # A rendezvous ends with the launcher that keeps its store, and in no other way.
    def is_closed(self) -> bool:
        return False

    def set_closed(self) -> None:
        raise NotImplementedError

    def shutdown(self) -> bool:
        return False
