"""The order in which samples are read. Shuffling draws from NumPy's global generator, as in Paddle."""

import itertools
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Protocol, TypeVar

import numpy as np

from oarlock.distributed import job
from oarlock.errors import ArgumentError
from oarlock.frontend.loaders.datasets import permutation
from oarlock.ir.aliases import ArrayLike
from oarlock.ir.variable import Variable

__all__ = [
    "BatchSampler", "DistributedBatchSampler", "RandomSampler", "Sampler", "SequenceSampler", "SubsetRandomSampler",
    "WeightedRandomSampler",
]  # fmt: skip


_T = TypeVar("_T")
_Item = TypeVar("_Item", covariant=True)


class SizedIterable(Protocol[_Item]):
    """An iterable with a length, such as a sampler or a list."""

    def __iter__(self) -> Iterator[_Item]: ...

    def __len__(self) -> int: ...


def batches_of(items: Iterable[_T], size: int, drop_last: bool) -> Iterator[list[_T]]:
    source = iter(items)
    while len(batch := list(itertools.islice(source, size))) >= (size if drop_last else 1):
        yield batch


def checked_size(batch_size: object) -> int:
    if not isinstance(batch_size, (int, np.integer)) or batch_size < 1:
        raise ArgumentError(f"batch_size must be a positive integer, but got {batch_size!r}")
    return int(batch_size)


class Sampler:
    """The base class of samplers, which yield the indices of a dataset in some order."""

    def __init__(self, data_source: Any = None) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[object]:
        raise NotImplementedError(f"{type(self).__name__} has no __iter__")


class SequenceSampler(Sampler):
    """Yields the indices in order."""

    def __init__(self, data_source: Sized) -> None:
        super().__init__(data_source)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler):
    """Yields the indices in random order, or takes them from `generator` if there is one."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Iterable[int] | None = None,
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


class SubsetRandomSampler(Sampler):
    """Yields the given indices in an order that is drawn as by `paddle.randperm`."""

    def __init__(self, indices: Sequence[int]) -> None:
        if not len(indices):
            raise ArgumentError("SubsetRandomSampler needs one or more indices")
        self.indices = indices

    def __iter__(self) -> Iterator[int]:
        return (self.indices[at] for at in permutation(len(self)).tolist())

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler):
    """Draws indices with probabilities in proportion to `weights`."""

    def __init__(self, weights: ArrayLike | Variable, num_samples: int, replacement: bool = True) -> None:
        self.weights, self.num_samples, self.replacement = weights, num_samples, replacement

    def __iter__(self) -> Iterator[int]:
        for row in np.atleast_2d(np.asarray(self.weights)):
            if (row < 0).any() or np.count_nonzero(row) < (1 if self.replacement else self.num_samples):
                raise ArgumentError(f"the weights must not be negative, and must allow {self.num_samples} draws")
            yield from np.random.choice(len(row), self.num_samples, self.replacement, row / row.sum()).tolist()

    def __len__(self) -> int:
        return self.num_samples * len(np.atleast_2d(np.asarray(self.weights)))


class BatchSampler(Sampler):
    """Yields lists of `batch_size` indices, of a dataset or from a sampler."""

    def __init__(
        self,
        dataset: Sized | None = None,
        sampler: Any = None,
        shuffle: bool = False,
        batch_size: int = 1,
        drop_last: bool = False,
    ) -> None:
        if (dataset is None) == (sampler is None) or (shuffle and dataset is None):
            raise ArgumentError("BatchSampler takes a dataset, which it may shuffle, or else a sampler")
        self.sampler = sampler if dataset is None else (RandomSampler if shuffle else SequenceSampler)(dataset)
        self.batch_size, self.drop_last = checked_size(batch_size), drop_last

    def __iter__(self) -> Iterator[list[int]]:
        return batches_of(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return self._count(len(self.sampler))

    def _count(self, samples: int) -> int:
        return samples // self.batch_size if self.drop_last else -(-samples // self.batch_size)


class DistributedBatchSampler(BatchSampler):
    """Yields one trainer's share of each batch. The first samples are repeated to give all trainers as many."""

    def __init__(
        self,
        dataset: Sized,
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
        self.total_size = self.num_samples * self.nranks

    def set_epoch(self, epoch: int) -> None:
        """Sets the seed of the next shuffle."""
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
