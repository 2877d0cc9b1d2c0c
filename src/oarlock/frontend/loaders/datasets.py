"""Datasets, and ways of combining and dividing them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.eager.tracer import Tracer
from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.dispatch import call, using_builder

__all__ = ["ChainDataset", "ComposeDataset", "Dataset", "IterableDataset", "Subset", "TensorDataset", "random_split"]


class Dataset:
    """A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, idx: int) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} has no __len__")


class IterableDataset(Dataset):
    """A subclass defines `__iter__`. Each worker runs all of it, unless it consults `get_worker_info`."""

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError(f"{type(self).__name__} has no __iter__")


def _one_length(parts: Sequence[Any]) -> list[Any]:
    if len(set(lengths := list(map(len, parts)))) != 1:
        raise ArgumentError(f"the parts of a dataset must have one length, but have {lengths}")
    return list(parts)


class TensorDataset(Dataset):
    """A sample is a row of each tensor."""

    def __init__(self, tensors: Sequence[Any]) -> None:
        self.tensors = _one_length(tensors)

    def __getitem__(self, idx: int) -> Any:
        return tuple(each[idx] for each in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


class ComposeDataset(Dataset):
    """A sample has the fields of every dataset's."""

    def __init__(self, datasets: Sequence[Dataset]) -> None:
        self.datasets = _one_length(list(datasets))

    def __getitem__(self, idx: int) -> Any:
        samples = [each[idx] for each in self.datasets]
        return tuple(field for each in samples for field in (each if isinstance(each, (list, tuple)) else [each]))

    def __len__(self) -> int:
        return len(self.datasets[0])


class ChainDataset(IterableDataset):
    def __init__(self, datasets: Sequence[IterableDataset]) -> None:
        self.datasets = list(datasets)

    def __iter__(self) -> Iterator[Any]:
        for dataset in self.datasets:
            yield from dataset


class Subset(Dataset):
    def __init__(self, dataset: Any, indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: int) -> Any:
        return self.dataset[self.indices[idx]]

    def __len__(self) -> int:
        return len(self.indices)


def random_split(dataset: Any, lengths: Sequence[int], generator: Any = None) -> list[Subset]:
    """Draws as `paddle.randperm` does, or from `generator`, which is one of NumPy's."""
    if sum(lengths) != len(dataset):
        raise ArgumentError(f"the lengths add up to {sum(lengths)}, but the dataset has {len(dataset)} samples")
    if generator is None:
        with using_builder(Tracer()):
            order = call("randperm", {}, {"n": len(dataset)}).numpy()
    elif isinstance(generator, (np.random.Generator, np.random.RandomState)):
        order = generator.permutation(len(dataset))
    else:
        raise ArgumentTypeError(f"generator must be one of NumPy's, or None, but got {type(generator).__name__}")
    return [Subset(dataset, part.tolist()) for part in np.split(order, np.cumsum(lengths)[:-1])]
