"""Collective operations on tensors.

A worker outside the group does nothing, and gets None. `src` and `dst` are ranks in the whole job. Only a message to
one peer can be asynchronous: any other operation is complete when it returns, whatever `sync_op` says.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ParamSpec

from oarlock.distributed import collectives, job
from oarlock.distributed.group import Group, check_rank
from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError
from oarlock.frontend import layers
from oarlock.frontend.dygraph.parallel import checked_group
from oarlock.frontend.mode import Untraced, current_tracer, in_dygraph_mode
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable

__all__ = [
    "P2POp", "ReduceOp", "all_gather", "all_reduce", "alltoall", "alltoall_single", "barrier", "batch_isend_irecv",
    "broadcast", "gather", "irecv", "isend", "recv", "reduce", "reduce_scatter", "scatter", "send", "wait",
]  # fmt: skip

_P = ParamSpec("_P")


class ReduceOp:
    SUM, MAX, MIN, PROD = range(4)


class Task:
    """An operation that `wait` completes."""

    def __init__(self, finish: Callable[[], object] | None = None) -> None:
        self._finish = finish

    def wait(self) -> bool:
        finish, self._finish = self._finish, None
        if finish:
            finish()
        return True

    def is_completed(self) -> bool:
        return self._finish is None


def _collective(function: Callable[_P, Task | None]) -> Callable[_P, Task | None]:
    """Skips the call on a worker outside its `group`. On a member it always gives a task."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def run(*args: _P.args, **kwargs: _P.kwargs) -> Task | None:
        if "use_calc_stream" in kwargs:  # its name before 2.4
            kwargs["sync_op"] = kwargs.pop("use_calc_stream")
        if not checked_group(signature.bind(*args, **kwargs).arguments.get("group")).is_member():
            return None
        return function(*args, **kwargs) or Task()

    return run


def _reduced(tensor: Variable, op: int, group: Group | None) -> Variable:
    if op not in range(4):
        raise ArgumentError(f"op must be ReduceOp.SUM, MAX, MIN or PROD, but got {op!r}")
    reduction = ("sum", "max", "min", "prod")[op]
    if isinstance(tensor, VarBase):
        return VarBase(collectives.all_reduce(tensor.values(), reduction, group))
    return call(f"c_allreduce_{reduction}", {"X": tensor}, {"ring_id": checked_group(group).id})


def _gathered(tensor: Variable, group: Group | None) -> list[Variable]:
    if isinstance(tensor, VarBase):
        return list(map(VarBase, collectives.all_gather(tensor.values(), group)))
    members = checked_group(group)
    joined = call(
        "c_allgather", {"X": layers.unsqueeze(tensor, [0])}, {"nranks": members.nranks, "ring_id": members.id}
    )
    return [_part(joined, at) for at in range(members.nranks)]


def _part(stacked: Variable, at: int) -> Variable:
    return layers.squeeze(layers.slice(stacked, [0], [at], [at + 1]), [0])


def _stacked(name: str, tensors: Sequence[Variable] | None, group: Group | None) -> Variable:
    if not tensors or len(tensors) != checked_group(group).nranks:
        raise ArgumentError(f"{name} needs a tensor for each of the {checked_group(group).nranks} workers")
    with Untraced():
        return layers.stack(list(tensors))


def _overwrite(tensor: Variable, result: Variable) -> None:
    if isinstance(tensor, VarBase) and isinstance(result, VarBase):
        tensor.replace(result.values(), is_own=True)
    else:
        call("assign", {"X": result}, out={"Out": tensor})


@_collective
def barrier(group: Group | None = None) -> None:
    if in_dygraph_mode():
        collectives.barrier(group)
    else:
        _reduced(layers.zeros([1], "float32"), ReduceOp.SUM, group)


def wait(tensor: Variable, group: Group | None = None, use_calc_stream: bool = True) -> None:
    """Does nothing, since a collective finishes before anything reads its result."""


@_collective
def all_reduce(tensor: Variable, op: int = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True) -> None:
    """Replaces the tensor, in place, with its sum (or other reduction) over the workers."""
    _overwrite(tensor, _reduced(tensor, op, group))


@_collective
def reduce(
    tensor: Variable, dst: int, op: int = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True
) -> None:
    """As `all_reduce`, but only the tensor of `dst` changes."""
    check_rank("dst", dst, group)
    total = _reduced(tensor, op, group)
    if job.current().rank == dst:
        _overwrite(tensor, total)


@_collective
def reduce_scatter(
    tensor: Variable,
    tensor_list: Sequence[Variable],
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> None:
    """Gives the i-th worker the reduction of every worker's i-th tensor."""
    totals = _reduced(_stacked("reduce_scatter", tensor_list, group), op, group)
    _overwrite(tensor, _part(totals, checked_group(group).rank))


@_collective
def broadcast(tensor: Variable, src: int, group: Group | None = None, sync_op: bool = True) -> None:
    """Replaces the tensor, in place, with that of the worker `src`."""
    check_rank("src", src, group)
    if isinstance(tensor, VarBase):
        tensor.replace(collectives.broadcast(tensor.values(), src, group), is_own=True)
    else:
        members = checked_group(group)
        attrs = {"root": members.get_group_rank(src), "ring_id": members.id}
        call("c_broadcast", {"X": tensor}, attrs, out={"Out": tensor})


@_collective
def all_gather(tensor_list: list[Variable], tensor: Variable, group: Group | None = None, sync_op: bool = True) -> None:
    """Fills the list with each worker's tensor. In static mode it appends them."""
    tensor_list[0 if in_dygraph_mode() else len(tensor_list) :] = _gathered(tensor, group)


@_collective
def gather(
    tensor: Variable,
    gather_list: list[Variable] | None = None,
    dst: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
) -> None:
    """As `all_gather`, but only the list of `dst` changes."""
    check_rank("dst", dst, group)
    parts = _gathered(tensor, group)
    if job.current().rank == dst and gather_list is not None:
        gather_list[:] = parts


@_collective
def scatter(
    tensor: VarBase,
    tensor_list: Sequence[VarBase] | None = None,
    src: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
) -> None:
    """Gives the i-th worker the i-th tensor in the list of `src`.

    Raises: In static mode.
    """
    current_tracer("scatter")
    check_rank("src", src, group)
    parts, count = None, checked_group(group).nranks
    if job.current().rank == src:
        if [each.spec for each in tensor_list or ()] != [tensor.spec] * count:
            raise ArgumentError(f"scatter needs a list of {count} tensors, each {tensor.spec}")
        parts = [each.values() for each in tensor_list or ()]
    tensor.replace(collectives.scatter(tensor.values(), parts, src, group), is_own=True)


@_collective
def alltoall(
    in_tensor_list: Sequence[Variable],
    out_tensor_list: list[Variable],
    group: Group | None = None,
    sync_op: bool = True,
) -> None:
    """Fills the i-th worker's second list with every worker's i-th tensor."""
    stacked, members = _stacked("alltoall", in_tensor_list, group), checked_group(group)
    if isinstance(stacked, VarBase):
        ones = [1] * members.nranks
        out_tensor_list[:] = map(VarBase, collectives.all_to_all(stacked.values(), ones, ones, group))
    else:
        out_tensor_list[:] = [_part(each, members.rank) for each in _gathered(stacked, group)]


@_collective
def alltoall_single(
    in_tensor: VarBase,
    out_tensor: VarBase,
    in_split_sizes: Sequence[int] | None = None,
    out_split_sizes: Sequence[int] | None = None,
    group: Group | None = None,
    sync_op: bool = True,
) -> None:
    """As `alltoall`, on the rows of one tensor, which by default are split evenly.

    Raises: In static mode.
    """
    current_tracer("alltoall_single")
    count = checked_group(group).nranks
    sent, received = _split(in_tensor, in_split_sizes, count), _split(out_tensor, out_split_sizes, count)
    out_tensor.replace(collectives.all_to_all(in_tensor.values(), sent, received, group), is_own=True)


def _split(tensor: VarBase, sizes: Sequence[int] | None, count: int) -> Sequence[int]:
    sizes = sizes or [len(tensor) // count] * count
    if len(sizes) != count or sum(sizes) != len(tensor):
        raise ArgumentError(f"{len(tensor)} rows cannot be split among {count} workers as {list(sizes)}")
    return sizes


@_collective
def send(tensor: VarBase, dst: int = 0, group: Group | None = None, sync_op: bool = True) -> Task:
    """Sends the tensor to `dst`.

    Raises: In static mode.
    """
    current_tracer("send")
    return _started(Task(collectives.Message(tensor.values(), dst, group, incoming=False).wait), sync_op)


@_collective
def recv(tensor: VarBase, src: int = 0, group: Group | None = None, sync_op: bool = True) -> Task:
    """Replaces the tensor, in place, with one of the same shape that `src` sends.

    Raises: In static mode.
    """
    current_tracer("recv")
    message = collectives.Message(tensor.values(), src, group, incoming=True)
    return _started(Task(lambda: tensor.replace(message.wait(), is_own=True)), sync_op)


def _started(task: Task, sync_op: bool) -> Task:
    if sync_op:
        task.wait()
    return task


def isend(tensor: VarBase, dst: int, group: Group | None = None) -> Task | None:
    return send(tensor, dst, group, sync_op=False)


def irecv(tensor: VarBase, src: int | None = None, group: Group | None = None) -> Task | None:
    if src is None:
        raise ArgumentError("irecv needs src, the rank that sends")
    return recv(tensor, src, group, sync_op=False)


@dataclass
class P2POp:
    """A call of `isend` or `irecv`."""

    op: Callable[[VarBase, int, Group | None], Task | None]
    tensor: VarBase
    peer: int
    group: Group | None = None


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> list[Task]:
    return [task for each in p2p_op_list if (task := each.op(each.tensor, each.peer, each.group))]
