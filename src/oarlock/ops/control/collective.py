"""Collective operators. Every ring is the whole job, so `ring_id` has no effect."""

from collections.abc import Sequence

import torch
from torch import Tensor

from oarlock.distributed import collectives, job
from oarlock.errors import ArgumentError
from oarlock.ir.schema import Instance
from oarlock.ir.types import Spec
from oarlock.kernels.rows import SelectedRows
from oarlock.ops.define import fused, gradient, on_rows, op
from oarlock.ops.shapes import replaced, require, same

_SLOTS = "X Op.instance~ -> Out"


@op(f"c_allreduce_sum: {_SLOTS}", same, lod="X", effect=True, layout="keeps")
def c_allreduce_sum(x: Tensor, _: Instance) -> Tensor:
    return collectives.finish_sum(collectives.start_sum([x]))[0]


@on_rows("c_allreduce_sum")
def c_allreduce_rows(x: Tensor | SelectedRows, _: Instance) -> Tensor | SelectedRows:
    return collectives.sum_rows(x) if isinstance(x, SelectedRows) else collectives.all_reduce(x)


@gradient("c_allreduce_sum", last=True)
def c_allreduce_sum_grad(d_out: Tensor) -> Tensor:
    return collectives.all_reduce(d_out)


def _define_reduction(reduction: str) -> None:
    @op(f"c_allreduce_{reduction}: {_SLOTS}", same, lod="X", effect=True, grad=False)
    def c_allreduce(x: Tensor, _: Instance) -> Tensor:
        return collectives.all_reduce(x, reduction)


for _reduction in ("prod", "max", "min"):
    _define_reduction(_reduction)


@op(f"c_broadcast: {_SLOTS}", same, lod="X", effect=True, grad=False)
def c_broadcast(x: Tensor, _: Instance, *, root: int = 0) -> Tensor:
    return collectives.broadcast(x, root)


def _require_whole_job(nranks: int) -> None:
    if nranks != (count := job.current().size):
        raise ArgumentError(f"nranks must be the number of workers, {count}, but got {nranks}")


def _gathered(x: Spec, *, nranks: int, **_: object) -> Spec:
    return x.reshaped(*replaced(x.shape, 0, x.shape[0] * nranks if x.shape[0] >= 0 else -1))


@op(f"c_allgather: {_SLOTS}", _gathered, effect=True)
def c_allgather(x: Tensor, _: object, *, nranks: int = 1) -> Tensor:
    _require_whole_job(nranks)
    return torch.cat(collectives.all_gather(x))


def _scattered(x: Spec, *, nranks: int, **_: object) -> Spec:
    require(nranks > 0 and (x.shape[0] < 0 or x.shape[0] % nranks == 0), f"{nranks} workers must divide the rows of X")
    return x.reshaped(*replaced(x.shape, 0, x.shape[0] // nranks if x.shape[0] >= 0 else -1))


@op(f"c_reducescatter: {_SLOTS}", _scattered, effect=True)
def c_reducescatter(x: Tensor, _: object, *, nranks: int = 1) -> Tensor:
    _require_whole_job(nranks)
    if len(x) % nranks:
        raise ArgumentError(f"c_reducescatter: {nranks} workers must divide the {len(x)} rows of X")
    return collectives.all_reduce(x).tensor_split(nranks)[job.current().rank]


@gradient("c_allgather", last=True)
def c_allgather_grad(d_out: Tensor, *, nranks: int = 1) -> Tensor:
    return c_reducescatter(d_out, None, nranks=nranks)


@gradient("c_reducescatter", last=True)
def c_reducescatter_grad(d_out: Tensor, *, nranks: int = 1) -> Tensor:
    return c_allgather(d_out, None, nranks=nranks)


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
