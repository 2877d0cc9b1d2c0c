"""Datasets, and ways of combining and dividing them."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Protocol, TypeVar

import numpy as np

from oarlock.eager.tracer import Tracer
from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.dispatch import call, using_builder

__all__ = [
    "ChainDataset", "ComposeDataset", "ConcatDataset", "Dataset", "IterableDataset", "Subset", "TensorDataset",
    "random_split",
]  # fmt: skip


_Sample = TypeVar("_Sample", covariant=True)
_Part = TypeVar("_Part", bound=Sized)


class Indexable(Protocol[_Sample]):
    """Anything with a length whose samples are read by index: a Dataset, a list or an array."""

    def __getitem__(self, index: int, /) -> _Sample: ...

    def __len__(self) -> int: ...


class Dataset:
    """The base class of datasets that are read by index. A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, idx: int) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} has no __len__")


class IterableDataset(Dataset):
    """The base class of datasets that are read in order. A subclass defines `__iter__`.

    Each worker process yields every sample, unless `__iter__` picks its share with `get_worker_info`.
    """

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError(f"{type(self).__name__} has no __iter__")


def _one_length(parts: Sequence[_Part]) -> list[_Part]:
    if len(set(lengths := list(map(len, parts)))) != 1:
        raise ArgumentError(f"the parts of a dataset must have one length, but have {lengths}")
    return list(parts)


class TensorDataset(Dataset):
    """Pairs up the rows of several tensors: sample i is the tuple of their i-th rows."""

    def __init__(self, tensors: Sequence[Indexable[object]]) -> None:
        self.tensors = _one_length(tensors)

    def __getitem__(self, idx: int) -> Sequence[Any]:
        return tuple(each[idx] for each in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


class ComposeDataset(Dataset):
    """Joins datasets side by side: sample i has the fields of sample i of each."""

    def __init__(self, datasets: Sequence[Dataset]) -> None:
        self.datasets = _one_length(list(datasets))

    def __getitem__(self, idx: int) -> Sequence[Any]:
        samples = [each[idx] for each in self.datasets]
        return tuple(field for each in samples for field in (each if isinstance(each, (list, tuple)) else [each]))

    def __len__(self) -> int:
        return len(self.datasets[0])


class ConcatDataset(Dataset):
    """Joins datasets end to end."""

    def __init__(self, datasets: Iterable[Indexable[object]]) -> None:
        self.datasets = list(datasets)
        if not self.datasets or any(isinstance(each, IterableDataset) for each in self.datasets):
            raise ArgumentError("ConcatDataset takes one or more datasets that are read by index")
        self.cumulative_sizes = list(itertools.accumulate(map(len, self.datasets)))

    def __getitem__(self, idx: int) -> object:
        position = range(len(self))[idx]
        part = bisect.bisect_right(self.cumulative_sizes, position)
        return self.datasets[part][position - (self.cumulative_sizes[part - 1] if part else 0)]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset):
    """Yields the samples of several iterable datasets, one dataset after another."""

    def __init__(self, datasets: Sequence[IterableDataset]) -> None:
        self.datasets = list(datasets)

    def __iter__(self) -> Iterator[object]:
        for dataset in self.datasets:
            yield from dataset


class Subset(Dataset):
    """The samples of a dataset at the given indices."""

    def __init__(self, dataset: Indexable[object], indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: int) -> Any:
        return self.dataset[self.indices[idx]]

    def __len__(self) -> int:
        return len(self.indices)


def permutation(size: int) -> np.ndarray:
    """Draws as `paddle.randperm` does, in either mode."""
    with using_builder(Tracer()):
        return call("randperm", {}, {"n": size}).numpy()


def random_split(
    dataset: Indexable[object],
    lengths: Sequence[int],
    generator: np.random.Generator | np.random.RandomState | None = None,
) -> list[Subset]:
    """Splits a dataset at random into subsets of the given lengths.

    The order is drawn as by `paddle.randperm`, or from `generator`, which is one of NumPy's.
    """
    if sum(lengths) != len(dataset):
        raise ArgumentError(f"the lengths add up to {sum(lengths)}, but the dataset has {len(dataset)} samples")
    if generator is None:
        order = permutation(len(dataset))
    elif isinstance(generator, (np.random.Generator, np.random.RandomState)):
        order = generator.permutation(len(dataset))
    else:
        raise ArgumentTypeError(f"generator must be one of NumPy's, or None, but got {type(generator).__name__}")
    return [Subset(dataset, part.tolist()) for part in np.split(order, np.cumsum(lengths)[:-1])]
