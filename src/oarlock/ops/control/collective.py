"""Collective operators. `ring_id` is the id of a group, and 0 is the whole job."""

from collections.abc import Sequence

import torch
from torch import Tensor

from oarlock.distributed import collectives, group
from oarlock.errors import ArgumentError
from oarlock.ir.schema import Instance
from oarlock.ir.types import Spec
from oarlock.kernels.rows import SelectedRows
from oarlock.ops.define import fused, gradient, on_rows, op
from oarlock.ops.shapes import replaced, require, same

_SLOTS = "X Op.instance~ -> Out"


def _members(ring_id: int) -> group.Group | None:
    if ring_id and ring_id not in group.subgroups:
        raise ArgumentError(f"ring_id {ring_id} is not the id of a group")
    return group.subgroups.get(ring_id)


@op(f"c_allreduce_sum: {_SLOTS}", same, lod="X", effect=True, layout="keeps")
def c_allreduce_sum(x: Tensor, _: Instance, *, ring_id: int = 0) -> Tensor:
    return collectives.finish_sum(collectives.start_sum([x], _members(ring_id)))[0]


@on_rows("c_allreduce_sum")
def c_allreduce_rows(x: Tensor | SelectedRows, _: Instance, *, ring_id: int = 0) -> Tensor | SelectedRows:
    members = _members(ring_id)
    return (
        collectives.sum_rows(x, members) if isinstance(x, SelectedRows) else collectives.all_reduce(x, "sum", members)
    )


@gradient("c_allreduce_sum", last=True)
def c_allreduce_sum_grad(d_out: Tensor, *, ring_id: int = 0) -> Tensor:
    return collectives.all_reduce(d_out, "sum", _members(ring_id))


def _define_reduction(reduction: str) -> None:
    @op(f"c_allreduce_{reduction}: {_SLOTS}", same, lod="X", effect=True, grad=False)
    def c_allreduce(x: Tensor, _: Instance, *, ring_id: int = 0) -> Tensor:
        return collectives.all_reduce(x, reduction, _members(ring_id))


for _reduction in ("prod", "max", "min"):
    _define_reduction(_reduction)


@op(f"c_broadcast: {_SLOTS}", same, lod="X", effect=True, grad=False)
def c_broadcast(x: Tensor, _: Instance, *, root: int = 0, ring_id: int = 0) -> Tensor:
    """The root is a place in the ring."""
    members = _members(ring_id)
    return collectives.broadcast(x, members.ranks[root] if members else root, members)


def _ring(ring_id: int, nranks: int) -> group.Group:
    members = _members(ring_id) or group.whole_job()
    if nranks != members.nranks:
        raise ArgumentError(f"nranks must be the number of workers, {members.nranks}, but got {nranks}")
    return members


def _gathered(x: Spec, *, nranks: int, **_: object) -> Spec:
    return x.reshaped(*replaced(x.shape, 0, x.shape[0] * nranks if x.shape[0] >= 0 else -1))


@op(f"c_allgather: {_SLOTS}", _gathered, effect=True)
def c_allgather(x: Tensor, _: object, *, nranks: int = 1, ring_id: int = 0) -> Tensor:
    return torch.cat(collectives.all_gather(x, _ring(ring_id, nranks)))


def _scattered(x: Spec, *, nranks: int, **_: object) -> Spec:
    require(nranks > 0 and (x.shape[0] < 0 or x.shape[0] % nranks == 0), f"{nranks} workers must divide the rows of X")
    return x.reshaped(*replaced(x.shape, 0, x.shape[0] // nranks if x.shape[0] >= 0 else -1))


@op(f"c_reducescatter: {_SLOTS}", _scattered, effect=True)
def c_reducescatter(x: Tensor, _: object, *, nranks: int = 1, ring_id: int = 0) -> Tensor:
    members = _ring(ring_id, nranks)
    if len(x) % nranks:
        raise ArgumentError(f"c_reducescatter: {nranks} workers must divide the {len(x)} rows of X")
    return collectives.all_reduce(x, "sum", members).tensor_split(nranks)[members.rank]


@gradient("c_allgather", last=True)
def c_allgather_grad(d_out: Tensor, *, nranks: int = 1, ring_id: int = 0) -> Tensor:
    return c_reducescatter(d_out, None, nranks=nranks, ring_id=ring_id)


@gradient("c_reducescatter", last=True)
def c_reducescatter_grad(d_out: Tensor, *, nranks: int = 1, ring_id: int = 0) -> Tensor:
    return c_allgather(d_out, None, nranks=nranks, ring_id=ring_id)


@op("c_sync_calc_stream c_sync_comm_stream: X -> Out", same, lod="X", view=True)
def c_sync_stream(x: Tensor) -> Tensor:
    """Does nothing, since a collective finishes before anything reads its result."""
    return x


@fused("start_sum: X* -> Transfer", effect=True)
def start_sum(xs: Sequence[Tensor]) -> collectives.Transfer:
    return collectives.start_sum(xs)


@fused("finish_sum: Transfer -> Out*", effect=True)
def finish_sum(transfer: collectives.Transfer) -> list[Tensor]:
    return collectives.finish_sum(transfer)
