"""Waiting for servers."""

import socket
import time
from collections.abc import Sequence

from oarlock.distributed import job
from oarlock.distributed.rendezvous import split_endpoint
from oarlock.errors import CommunicationError


def wait_server_ready(endpoints: Sequence[str]) -> None:
    """Returns once something listens at each `HOST:PORT`.

    Differs: It gives up after the job's time-out.
    """
    seconds = job.number(job.TIMEOUT, job.DEFAULT_TIMEOUT)
    deadline = time.monotonic() + seconds
    for endpoint in endpoints:
        while not _listens(endpoint):
            if time.monotonic() > deadline:
                raise CommunicationError(f"nothing listened at {endpoint} within {seconds} seconds")
            time.sleep(0.2)


def _listens(endpoint: str) -> bool:
    try:
        socket.create_connection(split_endpoint(endpoint), timeout=2).close()
    except OSError:
        return False
    return True
