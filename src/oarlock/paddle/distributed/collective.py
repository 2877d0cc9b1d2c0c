"""2.x's collective operations over all workers. Each is complete when it returns, whatever `sync_op` says."""

from typing import Any

from oarlock.distributed import collectives, job
from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.frontend import layers
from oarlock.frontend.dygraph.parallel import prepare_context
from oarlock.frontend.mode import Untraced, in_dygraph_mode
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable

__all__ = [
    "ReduceOp", "all_gather", "all_reduce", "barrier", "broadcast", "get_rank", "get_world_size", "init_parallel_env",
]  # fmt: skip


class ReduceOp:
    SUM, MAX, MIN, PROD = range(4)


class Task:
    def wait(self) -> bool:
        return True

    is_completed = wait


def _whole_job(group: object) -> job.Job:
    if group is not None:
        raise UnsupportedError("an exchange spans all the workers, so group must be None")
    return job.current()


def init_parallel_env() -> None:
    prepare_context()


def get_rank(group: object = None) -> int:
    return _whole_job(group).rank


def get_world_size(group: object = None) -> int:
    return _whole_job(group).size


def barrier(group: object = None) -> None:
    _whole_job(group)
    if in_dygraph_mode():
        collectives.barrier()
    else:
        call("c_allreduce_sum", {"X": layers.zeros([1], "float32")})


def all_reduce(tensor: Any, op: int = ReduceOp.SUM, group: object = None, sync_op: bool = True) -> Task:
    """Replaces the tensor, in place, with its sum (or other reduction) over all workers."""
    _whole_job(group)
    if op not in range(4):
        raise ArgumentError(f"op must be ReduceOp.SUM, MAX, MIN or PROD, but got {op!r}")
    reduction = ("sum", "max", "min", "prod")[op]
    if in_dygraph_mode():
        tensor.replace(collectives.all_reduce(tensor.values(), reduction), is_own=True)
    else:
        call(f"c_allreduce_{reduction}", {"X": tensor}, out={"Out": tensor})
    return Task()


def broadcast(tensor: Any, src: int, group: object = None, sync_op: bool = True) -> Task:
    """Replaces the tensor, in place, with that of the worker `src`."""
    _whole_job(group)
    if in_dygraph_mode():
        tensor.replace(collectives.broadcast(tensor.values(), src), is_own=True)
    else:
        call("c_broadcast", {"X": tensor}, {"root": src}, out={"Out": tensor})
    return Task()


def all_gather(tensor_list: list[Variable], tensor: Variable, group: object = None, sync_op: bool = True) -> Task:
    """Appends each worker's tensor to the list."""
    count = _whole_job(group).size
    with Untraced():
        joined = call("c_allgather", {"X": tensor}, {"nranks": count})
        tensor_list.extend(layers.split(joined, count, dim=0) if count > 1 else [joined])
    return Task()
