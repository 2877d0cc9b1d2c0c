"""`DataLoader.from_generator`, and `PyReader`, its older spelling."""

# ruff: noqa: F401

import itertools
from collections.abc import Iterator

from oarlock.frontend.loaders.data_loader import *
from oarlock.frontend.loaders.data_loader import GeneratorLoader
from oarlock.frontend.loaders.data_loader import __all__ as __all__
from oarlock.frontend.loaders.datasets import Dataset, IterableDataset
from oarlock.frontend.loaders.multi_slot import DatasetLoader
from oarlock.frontend.loaders.samplers import BatchSampler
from oarlock.frontend.places import as_places as _convert_places
from oarlock.ir.unique_name import UniqueNameGenerator
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid.framework import _current_expected_place, _get_paddle_place, _get_paddle_place_list

_uses_pinned_memory: bool | None = None


class _DatasetKind:
    MAP, ITER = 0, 1


class _InfiniteIterableSampler:
    """The batches of a dataset that has no indices."""

    def __init__(self, dataset: IterableDataset, batch_size: int = 1) -> None:
        self.dataset, self.batch_size = dataset, batch_size

    def __iter__(self) -> Iterator[list[None]]:
        return itertools.repeat([None] * self.batch_size)


def use_pinned_memory(*enabled: bool) -> bool | None:
    """Gets or sets a preference that changes no result, and that oarlock's loaders do not read."""
    global _uses_pinned_memory
    if not enabled:
        return _uses_pinned_memory
    (_uses_pinned_memory,) = enabled
    return None
