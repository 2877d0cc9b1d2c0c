"""Reader decorators."""

import functools
import itertools
import random
from collections.abc import Callable, Iterator
from typing import TypeVar

from oarlock.errors import ArgumentError, OarlockError
from oarlock.frontend.readers.background import buffered, multiprocess_reader, xmap_readers
from oarlock.frontend.readers.prefetch import call_user_code
from oarlock.ir.aliases import Reader

__all__ = [
    "ComposeNotAligned", "buffered", "cache", "chain", "compose", "firstn", "map_readers", "multiprocess_reader",
    "shuffle", "xmap_readers",
]  # fmt: skip

_T = TypeVar("_T")


class ComposeNotAligned(OarlockError, ValueError):
    """Composed readers have different lengths."""


def cache(reader: Reader[_T]) -> Reader[_T]:
    """Reads all the samples now, and returns a reader that yields them from memory."""
    samples = tuple(reader())
    return lambda: iter(samples)


def map_readers(func: Callable[..., _T], *readers: Reader[object]) -> Reader[_T]:
    return lambda: map(functools.partial(call_user_code, func), *(reader() for reader in readers))


def shuffle(reader: Reader[_T], buf_size: int) -> Reader[_T]:
    """Shuffles each group of `buf_size` samples, with the `random` module, so `random.seed` fixes the order."""

    def shuffled() -> Iterator[_T]:
        samples = iter(reader())
        while run := list(itertools.islice(samples, max(int(buf_size), 1))):
            random.shuffle(run)
            yield from run

    return shuffled


def chain(*readers: Reader[_T]) -> Reader[_T]:
    return lambda: itertools.chain(*(reader() for reader in readers))


def compose(*readers: Reader[object], check_alignment: bool = True) -> Reader[tuple[object, ...]]:
    """Zips readers into one of flat tuples: the samples (1, 2) and 3 give (1, 2, 3)."""
    ended = object()

    def composed() -> Iterator[tuple[object, ...]]:
        for samples in itertools.zip_longest(*(reader() for reader in readers), fillvalue=ended):
            if any(sample is ended for sample in samples):
                if check_alignment:
                    raise ComposeNotAligned("the composed readers have different lengths")
                return
            yield tuple(item for sample in samples for item in (sample if isinstance(sample, tuple) else [sample]))

    return composed


def firstn(reader: Reader[_T], n: int) -> Reader[_T]:
    return lambda: itertools.islice(reader(), int(n) if n >= 0 else None)


def batch(reader: Reader[_T], batch_size: int, drop_last: bool = False) -> Reader[list[_T]]:
    """Groups a reader's samples into lists of `batch_size`. The last may be shorter, unless `drop_last` is set."""
    size = int(batch_size)
    if size <= 0:
        raise ArgumentError(f"batch_size must be positive, but got {batch_size}")

    def batches() -> Iterator[list[_T]]:
        samples = iter(reader())
        while group := list(itertools.islice(samples, size)):
            if len(group) == size or not drop_last:
                yield group

    return batches
