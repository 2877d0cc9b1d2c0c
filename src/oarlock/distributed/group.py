"""The job's process group, which is joined at the first exchange: Gloo for the CPU's tensors, NCCL for a GPU's."""

import atexit
import contextlib
import os
import re
import sys
from collections.abc import Iterator
from datetime import timedelta

import torch
from torch import distributed

from oarlock.distributed import job, rendezvous
from oarlock.errors import ArgumentError, CommunicationError, OarlockError, RunError

LAUNCH_ADVICE = "Start the script with `oarlock launch --nproc N`."


def size() -> int:
    """The number of workers. If there are several, this first joins the process group."""
    own = job.current()
    if own.size > 1 and not distributed.is_initialized():
        _join(own)
    return own.size


@contextlib.contextmanager
def exchanging(doing: str = "lost contact with another worker") -> Iterator[None]:
    try:
        yield
    except OarlockError:
        raise
    except (RuntimeError, OSError) as error:
        cause = re.sub(r"^\[[^]]*\] *", "", str(error).strip().partition("\n")[0]).partition(". ")[0]
        raise CommunicationError(
            f"rank {job.current().rank} {doing}: {cause}",
            f"A worker has ended, has taken fewer steps than this one, or was silent for {_seconds()} seconds.",
        ) from None


def _seconds() -> int:
    return job.number(job.TIMEOUT, job.DEFAULT_TIMEOUT)


def _join(own: job.Job) -> None:
    if not 0 <= own.rank < own.size:
        raise ArgumentError(f"PADDLE_TRAINER_ID is {own.rank}, but PADDLE_TRAINERS_NUM is {own.size}")
    if not job.is_launched() and len(own.endpoints) != own.size:
        raise RunError(
            f"there are {own.size} trainers, but PADDLE_TRAINER_ENDPOINTS names {len(own.endpoints)}", LAUNCH_ADVICE
        )
    has_nccl = torch.cuda.is_available() and distributed.is_nccl_available()
    with exchanging("could not meet the other workers"):
        store, address = _launchers_store(own) if job.is_launched() else _first_trainers_store(own)
        if interface := rendezvous.interface_of(address):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
            os.environ.setdefault("NCCL_SOCKET_IFNAME", interface)
        hook = sys.excepthook
        distributed.init_process_group(
            "cpu:gloo,cuda:nccl" if has_nccl else "gloo",
            store=store,
            rank=own.rank,
            world_size=own.size,
            timeout=timedelta(seconds=_seconds()),
        )
        sys.excepthook = hook  # torch's would label each line a second time
    atexit.register(_leave, os.getpid())


def _launchers_store(own: job.Job) -> tuple["distributed.Store", str]:
    host, port = os.environ["MASTER_ADDR"], job.number("MASTER_PORT", 0)
    if job.ROUND in os.environ:
        store, address = rendezvous.reach_store(host, port, _seconds()), own.endpoints[own.rank].rpartition(":")[0]
    else:
        store = next(distributed.rendezvous("env://", timeout=timedelta(seconds=_seconds())))[0]
        address = job.LOOPBACK if job.number("LOCAL_WORLD_SIZE", 0) == own.size else rendezvous.address_towards(host)
    # The store outlives a restart, and so holds the addresses of workers that are gone.
    attempt = os.environ.get(job.ROUND) or os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    return distributed.PrefixStore(f"oarlock/{attempt}", store), address


def _first_trainers_store(own: job.Job) -> tuple["distributed.Store", str]:
    """The store that trainer 0 hosts, for workers that were started without a launcher."""
    host, port = rendezvous.split_endpoint(own.endpoints[0])
    store = (rendezvous.reach_store if own.rank else rendezvous.host_store)(host, port, _seconds())
    return store, rendezvous.address_towards(host)


def _leave(member: int) -> None:
    if os.getpid() == member and distributed.is_initialized():
        distributed.destroy_process_group()
