"""Collective operations. Each returns new tensors, and every worker must make the same calls in the same order."""

import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, distributed

from oarlock.distributed import group
from oarlock.errors import ArgumentError, MismatchError
from oarlock.kernels.rows import SelectedRows, dense

# The first is small so that the link is busy early, and the rest large so that few messages pay its latency.
FIRST_BUCKET_BYTES, BUCKET_BYTES = 1 << 20, 25 << 20
_REDUCTIONS = {"sum": "SUM", "prod": "PRODUCT", "max": "MAX", "min": "MIN"}
_ABSENT, _SPARSE, _DENSE = range(3)
Gradient = Tensor | SelectedRows | None


def _own_copy(x: Tensor) -> Tensor:
    return x.clone(memory_format=torch.contiguous_format)


def all_reduce(x: Tensor, reduction: str = "sum") -> Tensor:
    out = _own_copy(x)
    if group.size() > 1:
        with group.exchanging():
            distributed.all_reduce(out, getattr(distributed.ReduceOp, _REDUCTIONS[reduction]))
    return out


def broadcast(x: Tensor, root: int = 0) -> Tensor:
    out, count = _own_copy(x), group.size()
    if not 0 <= root < count:
        raise ArgumentError(f"the root of a broadcast must be a rank below {count}, but got {root}")
    if count > 1:
        with group.exchanging():
            distributed.broadcast(out, root)
    return out


def all_gather(x: Tensor) -> list[Tensor]:
    x = _own_copy(x)
    if (count := group.size()) == 1:
        return [x]
    parts = [torch.empty_like(x) for _ in range(count)]
    with group.exchanging():
        distributed.all_gather(parts, x)
    return parts


def barrier() -> None:
    all_reduce(torch.zeros(1, device="cpu"))


def sum_rows(x: SelectedRows) -> SelectedRows:
    """All-reduces a sparse gradient. Only its rows are sent, each worker's padded to the longest list."""
    x = x.merged()
    counts = [int(each) for each in all_gather(torch.tensor([len(x.rows)], device="cpu"))]

    def joined(own: Tensor) -> Tensor:
        padded = torch.cat([own, own.new_zeros((max(counts) - len(own), *own.shape[1:]))])
        return torch.cat([part[:count] for part, count in zip(all_gather(padded), counts)])

    return SelectedRows(joined(x.rows), joined(x.values), x.height) if any(counts) else x


class Transfer(NamedTuple):
    """An asynchronous all-reduce. It keeps the layouts of its inputs, so that the inputs can be freed."""

    flat: Tensor
    layouts: list[tuple[torch.Size, bool]]
    work: "distributed.Work | None"


def start_sum(xs: Sequence[Tensor]) -> Transfer:
    """Starts an all-reduce of tensors of one dtype, as a single message."""
    flat, work = torch.cat([x.reshape(-1) for x in xs]), None
    if group.size() > 1:
        with group.exchanging():
            work = distributed.all_reduce(flat, async_op=True)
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


def sum_gradients(weights: Sequence[Tensor], gradients: Sequence[Gradient], divisor: int = 1) -> list[Gradient]:
    """All-reduces gradients.

    Each may be dense, sparse or None, differently on each worker. A result is None only if it was None on all.
    """
    own = [_ABSENT if each is None else _SPARSE if isinstance(each, SelectedRows) else _DENSE for each in gradients]
    kinds = all_reduce(torch.tensor(own, dtype=torch.int32, device="cpu"), "max").tolist()
    sums: list[Gradient] = [None] * len(kinds)
    started = []
    for bucket in _buckets(weights, (at for at, kind in enumerate(kinds) if kind == _DENSE)):
        terms = [torch.zeros_like(weights[at]) if (each := gradients[at]) is None else dense(each) for at in bucket]
        started.append((bucket, start_sum(terms)))
    for at in (at for at, kind in enumerate(kinds) if kind == _SPARSE):
        weight = weights[at]
        nothing = SelectedRows(weight.new_zeros(0, dtype=torch.int64), weight[:0], len(weight))
        rows = gradients[at]
        sums[at] = sum_rows(rows if isinstance(rows, SelectedRows) else nothing).map(lambda values: values / divisor)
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


def from_first_worker(weights: Sequence[Tensor]) -> list[Tensor]:
    """Broadcasts rank 0's weights. It checks their shapes first, because Gloo aborts on a message of the wrong size."""
    outline = zlib.crc32(repr([(tuple(each.shape), each.dtype) for each in weights]).encode())
    outlines = [int(each) for each in all_gather(torch.tensor([outline], device="cpu"))]
    if odd := [rank for rank, each in enumerate(outlines) if each != outlines[0]]:
        raise MismatchError(f"the weights of rank {odd[0]} differ from those of rank 0 in number, shape or dtype")
    return list(map(broadcast, weights))
