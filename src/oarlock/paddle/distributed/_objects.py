"""Collective operations on Python objects, which travel as pickles."""

import pickle
from typing import TypeVar

from oarlock.distributed import collectives, job
from oarlock.distributed.group import Group, check_rank
from oarlock.errors import ArgumentError
from oarlock.frontend.dygraph.parallel import checked_group

__all__ = ["all_gather_object", "broadcast_object_list", "scatter_object_list"]

_T = TypeVar("_T")


def all_gather_object(object_list: list[_T], obj: _T, group: Group | None = None) -> None:
    """Appends each worker's object to the list."""
    if checked_group(group).is_member():
        object_list.extend(map(pickle.loads, collectives.all_gather_bytes(pickle.dumps(obj), group)))


def broadcast_object_list(object_list: list[_T], src: int, group: Group | None = None) -> None:
    """Replaces the items of the list with those of the worker `src`."""
    if (members := checked_group(group)).is_member():
        object_list[:] = _list_of(src, object_list, members)


def scatter_object_list(
    out_object_list: list[_T], in_object_list: list[_T] | None = None, src: int = 0, group: Group | None = None
) -> None:
    """Leaves in the i-th worker's first list the i-th object of the second list of `src`."""
    if (members := checked_group(group)).is_member():
        objects = _list_of(src, in_object_list or [], members)
        if len(objects) != members.nranks:
            raise ArgumentError(f"{members.nranks} workers need as many objects, but got {len(objects)}")
        out_object_list[:] = [objects[members.rank]]


def _list_of(src: int, own: list[_T], members: Group) -> list[_T]:
    check_rank("src", src, members)
    gathered = collectives.all_gather_bytes(pickle.dumps(own) if job.current().rank == src else b"", members)
    return pickle.loads(gathered[members.get_group_rank(src)])
