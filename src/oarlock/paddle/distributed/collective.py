"""Groups of workers."""

from collections.abc import Sequence
from datetime import timedelta

from oarlock.distributed import group as process_group
from oarlock.distributed.group import Group
from oarlock.errors import UnsupportedError
from oarlock.frontend.dygraph.parallel import checked_group
from oarlock.paddle.distributed.communication import *
from oarlock.paddle.distributed.parallel import parallel_helper

__all__ = ["destroy_process_group", "get_backend", "get_group", "is_available", "is_initialized", "new_group"]


def new_group(
    ranks: Sequence[int] | None = None, backend: str | None = None, timeout: timedelta | None = None
) -> Group:
    """Makes a group of workers, by default all. Every worker must call it, members or not.

    Differs: The device of each tensor chooses between Gloo and NCCL, and the time-out is by default the job's.
    """
    if backend not in (None, "gloo", "nccl"):
        raise UnsupportedError(f"the backend must be gloo or nccl, but got {backend!r}")
    return process_group.new_group(process_group.whole_job().ranks if ranks is None else ranks, timeout)


def get_group(id: int = 0) -> Group | None:
    return process_group.subgroups.get(id) if id else process_group.whole_job()


_get_global_group = _get_default_group = process_group.whole_job


def destroy_process_group(group: Group | None = None) -> None:
    """Destroys a group, or else all of them. The job's own connections last until the process ends."""
    members = checked_group(group)
    for each in [members] if members.id else list(process_group.subgroups.values()):
        process_group.destroy(each)
    if not members.id:
        parallel_helper.is_initialized = False


def is_initialized() -> bool:
    return parallel_helper.is_initialized


def is_available() -> bool:
    return True


def get_backend(group: Group | None = None) -> str:
    return checked_group(group).backend
