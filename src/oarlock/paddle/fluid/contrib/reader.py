"""Dividing a reader among the processes that a launcher started."""

import operator
from collections.abc import Iterator

from oarlock.distributed import job
from oarlock.errors import ArgumentError
from oarlock.frontend.readers.decorators import batch
from oarlock.ir.aliases import Reader

__all__ = ["distributed_batch_reader"]


def distributed_batch_reader(batch_reader: Reader[object]) -> Reader[object]:
    """Gives each of N processes every Nth batch.

    A final group of fewer than N batches is dropped, so that all take the same number of steps.
    """
    own, count, _ = job.current()
    if not 0 <= own < count:
        raise ArgumentError(f"PADDLE_TRAINER_ID is {own}, but PADDLE_TRAINERS_NUM is {count}")

    def share() -> Iterator[object]:
        return map(operator.itemgetter(own), batch(batch_reader, count, drop_last=True)())

    return share
