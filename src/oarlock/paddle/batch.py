"""Groups a reader's samples."""

import itertools
from collections.abc import Iterator
from typing import Any

from oarlock.errors import ArgumentError
from oarlock.paddle.reader.decorator import Reader


def batch(reader: Reader, batch_size: int, drop_last: bool = False) -> Reader:
    """A reader of lists of `batch_size` samples. The last may be shorter, unless `drop_last` is set."""
    size = int(batch_size)
    if size <= 0:
        raise ArgumentError(f"batch_size must be positive, but got {batch_size}")

    def batches() -> Iterator[list[Any]]:
        samples = iter(reader())
        while group := list(itertools.islice(samples, size)):
            if len(group) == size or not drop_last:
                yield group

    return batches
