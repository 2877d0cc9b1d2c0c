"""The order in which samples are read. Shuffling draws from NumPy's global generator, as in Paddle."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from oarlock.distributed import job
from oarlock.errors import ArgumentError

__all__ = [
    "BatchSampler", "DistributedBatchSampler", "RandomSampler", "Sampler", "SequenceSampler", "WeightedRandomSampler",
]  # fmt: skip


def batches_of(items: Iterable[Any], size: int, drop_last: bool) -> Iterator[list[Any]]:
    source = iter(items)
    while len(batch := list(itertools.islice(source, size))) >= (size if drop_last else 1):
        yield batch


def checked_size(batch_size: Any) -> int:
    if not isinstance(batch_size, (int, np.integer)) or batch_size < 1:
        raise ArgumentError(f"batch_size must be a positive integer, but got {batch_size!r}")
    return int(batch_size)


class Sampler:
    def __init__(self, data_source: Any = None) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError(f"{type(self).__name__} has no __iter__")


class SequenceSampler(Sampler):
    def __init__(self, data_source: Any) -> None:
        super().__init__(data_source)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler):
    """`generator` is an iterator of indices, which then replaces the draws."""

    def __init__(
        self, data_source: Any, replacement: bool = False, num_samples: int | None = None, generator: Any = None
    ) -> None:
        if num_samples is not None and not replacement:
            raise ArgumentError("num_samples needs replacement=True")
        super().__init__(data_source)
        self.replacement, self._num_samples, self.generator = replacement, num_samples, generator

    @property
    def num_samples(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        if self.generator:
            return itertools.islice(self.generator, len(self))
        return iter(np.random.choice(len(self.data_source), len(self), self.replacement).tolist())

    def __len__(self) -> int:
        return self.num_samples


class WeightedRandomSampler(Sampler):
    def __init__(self, weights: Any, num_samples: int, replacement: bool = True) -> None:
        self.weights, self.num_samples, self.replacement = weights, num_samples, replacement

    def __iter__(self) -> Iterator[int]:
        for row in np.atleast_2d(np.asarray(self.weights)):
            if (row < 0).any() or np.count_nonzero(row) < (1 if self.replacement else self.num_samples):
                raise ArgumentError(f"the weights must not be negative, and must allow {self.num_samples} draws")
            yield from np.random.choice(len(row), self.num_samples, self.replacement, row / row.sum()).tolist()

    def __len__(self) -> int:
        return self.num_samples * len(np.atleast_2d(np.asarray(self.weights)))


class BatchSampler(Sampler):
    """Lists of indices, from a dataset or from a sampler."""

    def __init__(
        self,
        dataset: Any = None,
        sampler: Any = None,
        shuffle: bool = False,
        batch_size: int = 1,
        drop_last: bool = False,
    ) -> None:
        if (dataset is None) == (sampler is None) or (shuffle and dataset is None):
            raise ArgumentError("BatchSampler takes a dataset, which it may shuffle, or else a sampler")
        self.sampler = (RandomSampler if shuffle else SequenceSampler)(dataset) if sampler is None else sampler
        self.batch_size, self.drop_last = checked_size(batch_size), drop_last

    def __iter__(self) -> Iterator[list[int]]:
        return batches_of(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return self._count(len(self.sampler))

    def _count(self, samples: int) -> int:
        return samples // self.batch_size if self.drop_last else -(-samples // self.batch_size)


class DistributedBatchSampler(BatchSampler):
    """One trainer's share of each step. The first samples are repeated until the trainers divide them."""

    def __init__(
        self,
        dataset: Any,
        batch_size: int,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
    ) -> None:
        super().__init__(dataset, batch_size=batch_size, drop_last=drop_last)
        self.nranks = job.current().size if num_replicas is None else num_replicas
        self.local_rank = job.current().rank if rank is None else rank
        if not 0 <= self.local_rank < self.nranks:
            raise ArgumentError(f"rank {self.local_rank} is not one of {self.nranks} replicas")
        self.dataset, self.shuffle, self.epoch = dataset, shuffle, 0
        self.num_samples = -(-len(dataset) // self.nranks)

    def set_epoch(self, epoch: int) -> None:
        """The seed of the next shuffle."""
        self.epoch = epoch

    def __iter__(self) -> Iterator[list[int]]:
        order = np.resize(np.arange(len(self.dataset)), self.num_samples * self.nranks)
        if self.shuffle:
            order = np.random.RandomState(self.epoch).permutation(order)
            self.epoch += 1
        for step in batches_of(order.tolist(), self.batch_size * self.nranks, self.drop_last):
            yield np.reshape(step, (self.nranks, -1))[self.local_rank].tolist()

    def __len__(self) -> int:
        return self._count(self.num_samples)
