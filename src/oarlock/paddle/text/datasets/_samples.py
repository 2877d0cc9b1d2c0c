"""The base classes of the data sets, whose samples are tuples of arrays."""

from collections.abc import Iterable, Sequence

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import choice
from oarlock.frontend.loaders.datasets import Dataset
from oarlock.frontend.readers.vocabulary import SentencePair
from oarlock.ir.aliases import PathLike
from oarlock.paddle.dataset.common import given_or_downloaded


def as_arrays(fields: Iterable[object]) -> tuple[np.ndarray, ...]:
    """An empty list of ids gives integers too."""
    return tuple(np.empty(0, np.int64) if field == [] else np.array(field) for field in fields)


class Corpus(Dataset):
    """One of the parts of one file."""

    _source: tuple[str, str, str]  # the address, the cache's folder and the MD5
    _modes: Sequence[str] = ("train", "test")

    def __init__(self, data_file: PathLike | None, mode: str, download: bool) -> None:
        self.mode = choice("mode", mode.lower(), *self._modes)
        self.data_file = given_or_downloaded(data_file, "data_file", download, *self._source)


class Translations(Corpus):
    def _keep(self, pairs: Iterable[SentencePair]) -> None:
        self.src_ids, self.trg_ids, self.trg_ids_next = map(list, list(zip(*pairs)) or [(), (), ()])

    def __getitem__(self, idx: int) -> tuple[np.ndarray, ...]:
        return as_arrays(column[idx] for column in (self.src_ids, self.trg_ids, self.trg_ids_next))

    def __len__(self) -> int:
        return len(self.src_ids)


def require_positive(**sizes: int) -> None:
    for name, size in sizes.items():
        if size <= 0:
            raise ArgumentError(f"{name} must be given, as a positive number of words")
