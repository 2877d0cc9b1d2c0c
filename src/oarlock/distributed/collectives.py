"""Collective operations. Each returns new tensors, and every worker must make the same calls in the same order."""

import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, distributed

from oarlock.distributed import group, job
from oarlock.distributed.group import Group, handle_of
from oarlock.errors import ArgumentError, MismatchError
from oarlock.kernels.rows import SelectedRows, dense

# The first is small so that the link is busy early, and the rest large so that few messages pay its latency.
FIRST_BUCKET_BYTES, BUCKET_BYTES = 1 << 20, 25 << 20
_REDUCTIONS = {"sum": "SUM", "prod": "PRODUCT", "max": "MAX", "min": "MIN"}
_ABSENT, _SPARSE, _DENSE = range(3)
Gradient = Tensor | SelectedRows | None


def _own_copy(x: Tensor) -> Tensor:
    return x.clone(memory_format=torch.contiguous_format)


def all_reduce(x: Tensor, reduction: str = "sum", members: Group | None = None) -> Tensor:
    out = _own_copy(x)
    if group.size(members) > 1:
        with group.exchanging():
            distributed.all_reduce(out, getattr(distributed.ReduceOp, _REDUCTIONS[reduction]), handle_of(members))
    return out


def broadcast(x: Tensor, root: int = 0, members: Group | None = None) -> Tensor:
    """Here and below, a root or a peer is a rank in the whole job."""
    out = _own_copy(x)
    group.check_rank("the root of a broadcast", root, members)
    if group.size(members) > 1:
        with group.exchanging():
            distributed.broadcast(out, root, handle_of(members))
    return out


def all_gather(x: Tensor, members: Group | None = None) -> list[Tensor]:
    x = _own_copy(x)
    if (count := group.size(members)) == 1:
        return [x]
    parts = [torch.empty_like(x) for _ in range(count)]
    with group.exchanging():
        distributed.all_gather(parts, x, handle_of(members))
    return parts


def all_gather_rows(x: Tensor, members: Group | None = None) -> list[Tensor]:
    """All-gathers tensors that may differ in their first size. Each travels padded to the longest."""
    counts = [int(each) for each in all_gather(torch.tensor([len(x)], device="cpu"), members)]
    if not any(counts):
        return [x] * len(counts)
    padded = torch.cat([x, x.new_zeros((max(counts) - len(x), *x.shape[1:]))])
    return [part[:count] for part, count in zip(all_gather(padded, members), counts)]


def all_gather_bytes(data: bytes, members: Group | None = None) -> list[bytes]:
    own = torch.from_numpy(np.frombuffer(data, np.uint8).copy())
    return [each.numpy().tobytes() for each in all_gather_rows(own, members)]


def scatter(like: Tensor, parts: Sequence[Tensor] | None, root: int, members: Group | None = None) -> Tensor:
    """Returns this worker's one of the root's parts. The other workers pass None."""
    if parts and group.size(members) == 1:
        return _own_copy(parts[0])
    out = torch.empty_like(like, memory_format=torch.contiguous_format)
    group.size(members)
    with group.exchanging():
        distributed.scatter(out, [each.contiguous() for each in parts] if parts else None, root, handle_of(members))
    return out


def all_to_all(x: Tensor, sent: Sequence[int], received: Sequence[int], members: Group | None = None) -> Tensor:
    """Sends `sent[i]` rows to the i-th member, and joins the `received[i]` rows that come from each."""
    if group.size(members) == 1:
        return _own_copy(x)
    out = x.new_empty((sum(received), *x.shape[1:]))
    with group.exchanging():
        distributed.all_to_all_single(out, x.contiguous(), list(received), list(sent), handle_of(members))
    return out


class Message:
    """A tensor on its way to or from one peer."""

    def __init__(self, x: Tensor, peer: int, members: Group | None, *, incoming: bool) -> None:
        group.check_rank("the peer", peer, members)
        if peer == job.current().rank:
            raise ArgumentError(f"rank {peer} cannot exchange a message with itself")
        group.size(members)
        self._values = _own_copy(x)
        with group.exchanging():
            self._work = (distributed.irecv if incoming else distributed.isend)(self._values, peer, handle_of(members))

    def wait(self) -> Tensor:
        if self._work is not None:
            with group.exchanging():
                self._work.wait()
        return self._values


def barrier(members: Group | None = None) -> None:
    all_reduce(torch.zeros(1, device="cpu"), members=members)


def sum_rows(x: SelectedRows, members: Group | None = None) -> SelectedRows:
    """All-reduces a sparse gradient. Only its rows are sent."""
    x = x.merged()
    rows, values = (torch.cat(all_gather_rows(each, members)) for each in (x.rows, x.values))
    return SelectedRows(rows, values, x.height)


class Transfer(NamedTuple):
    """An asynchronous all-reduce. It keeps the layouts of its inputs, so that the inputs can be freed."""

    flat: Tensor
    layouts: list[tuple[torch.Size, bool]]
    work: "distributed.Work | None"


def start_sum(xs: Sequence[Tensor], members: Group | None = None) -> Transfer:
    """Starts an all-reduce of tensors of one dtype, as a single message."""
    flat, work = torch.cat([x.reshape(-1) for x in xs]), None
    if group.size(members) > 1:
        with group.exchanging():
            work = distributed.all_reduce(flat, group=handle_of(members), async_op=True)
    last = [not x.is_contiguous() and x.is_contiguous(memory_format=torch.channels_last) for x in xs]
    return Transfer(flat, [(x.shape, each) for x, each in zip(xs, last)], work)


def finish_sum(transfer: Transfer, divisor: int = 1) -> list[Tensor]:
    if transfer.work is not None:
        with group.exchanging():
            transfer.work.wait()
    flat = transfer.flat if divisor == 1 else transfer.flat.div_(divisor)
    pieces = flat.split([shape.numel() for shape, _ in transfer.layouts])
    return [
        piece.view(shape).contiguous(memory_format=torch.channels_last) if last else piece.view(shape)
        for piece, (shape, last) in zip(pieces, transfer.layouts)
    ]


def sum_gradients(
    weights: Sequence[Tensor], gradients: Sequence[Gradient], divisor: int = 1, members: Group | None = None
) -> list[Gradient]:
    """All-reduces gradients.

    Each may be dense, sparse or None, differently on each worker. A result is None only if it was None on all.
    """
    own = [_ABSENT if each is None else _SPARSE if isinstance(each, SelectedRows) else _DENSE for each in gradients]
    kinds = all_reduce(torch.tensor(own, dtype=torch.int32, device="cpu"), "max", members).tolist()
    sums: list[Gradient] = [None] * len(kinds)
    started = []
    for bucket in _buckets(weights, (at for at, kind in enumerate(kinds) if kind == _DENSE)):
        terms = [torch.zeros_like(weights[at]) if (each := gradients[at]) is None else dense(each) for at in bucket]
        started.append((bucket, start_sum(terms, members)))
    for at in (at for at, kind in enumerate(kinds) if kind == _SPARSE):
        weight = weights[at]
        nothing = SelectedRows(weight.new_zeros(0, dtype=torch.int64), weight[:0], len(weight))
        rows = gradients[at]
        summed = sum_rows(rows if isinstance(rows, SelectedRows) else nothing, members)
        sums[at] = summed.map(lambda values: values / divisor)
    for bucket, transfer in started:
        for at, total in zip(bucket, finish_sum(transfer, divisor)):
            sums[at] = total
    return sums


def _buckets(weights: Sequence[Tensor], positions: Iterable[int]) -> list[list[int]]:
    buckets: list[list[int]] = []
    held = 0
    for at in positions:
        if not buckets or held >= BUCKET_BYTES or weights[at].dtype != weights[buckets[-1][0]].dtype:
            buckets.append([])
            held = 0
        buckets[-1].append(at)
        held += weights[at].nbytes
    return buckets


def broadcast_weights(weights: Sequence[Tensor], root: int = 0, members: Group | None = None) -> list[Tensor]:
    """Broadcasts the root's weights. It checks their shapes first, as Gloo aborts on a message of the wrong size."""
    group.check_rank("the source of the weights", root, members)
    outline = zlib.crc32(repr([(tuple(each.shape), each.dtype) for each in weights]).encode())
    gathered = all_gather(torch.tensor([outline], device="cpu"), members)
    outlines = dict(zip((members or group.whole_job()).ranks, map(int, gathered)))
    if odd := [rank for rank, each in outlines.items() if each != outlines[root]]:
        raise MismatchError(f"the weights of rank {odd[0]} differ from those of rank {root} in number, shape or dtype")
    return [broadcast(each, root, members) for each in weights]
