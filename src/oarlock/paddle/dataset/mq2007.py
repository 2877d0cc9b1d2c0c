"""LETOR's MQ2007: queries, each with documents that have 46 features and a relevance of 0, 1 or 2."""

import itertools
import random
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from oarlock.errors import ArgumentError, FormatError
from oarlock.frontend.optional_libraries import optional_library
from oarlock.paddle.dataset import common
from oarlock.storage.archives import text_lines
from oarlock.storage.folder import as_path

__all__ = ["test", "train"]

URL = "http://www.bigdatalab.ac.cn/benchmark/upload/download_source/7b6dbbe2-842c-11e4-a536-bcaec51b9163_MQ2007.rar"
MD5 = "7be1640ae95c6408dab0ae7207bdc706"

_FEATURES = 46
_Sample = tuple[int | np.ndarray, ...]


class _Document(NamedTuple):
    query: int
    relevance: int
    features: np.ndarray


def _pairs(documents: list[_Document]) -> list[_Sample]:
    pairs = itertools.combinations(documents, 2)
    return [(np.array([1]), a.features.copy(), b.features.copy()) for a, b in pairs if a.relevance > b.relevance]


# The samples of one query, from its documents, best first.
_FORMATS: dict[str, Callable[[list[_Document]], list[_Sample]]] = {
    "plain_txt": lambda documents: [each[:] for each in documents],
    "pointwise": lambda documents: [each[1:] for each in documents],
    "pairwise": _pairs,
    "listwise": lambda documents: [
        (np.array([[each.relevance] for each in documents]), np.array([each.features for each in documents]))
    ],
}


def _lines(member: str) -> list[str]:
    """The lines of a file in the archive. An unpacked copy is preferred, since RAR needs an extra program."""
    if (unpacked := as_path(common.DATA_HOME) / "MQ2007" / member).is_file():
        return text_lines(unpacked)
    rarfile = optional_library("rarfile", "rarfile", f"mq2007, unless it is unpacked at {unpacked},")
    path = fetch()
    try:
        with rarfile.RarFile(path) as archive:
            return archive.read(member).decode().splitlines()
    except rarfile.Error as error:
        raise FormatError(f"{path} cannot be read: {error}", f"Unpack it so that there is {unpacked}") from None


def _document(fields: list[str], fill_missing: float) -> _Document:
    relevance, query, *given = fields
    features = np.full(_FEATURES, fill_missing, np.float64)
    for number, value in (each.split(":") for each in given):
        if not 1 <= int(number) <= _FEATURES:
            raise ValueError
        features[int(number) - 1] = float(value)
    return _Document(int(query.removeprefix("qid:")), int(relevance), features)


def _documents(member: str, fill_missing: float) -> Iterator[_Document]:
    for number, line in enumerate(_lines(member), 1):
        if fields := line.partition("#")[0].split():
            try:
                yield _document(fields, fill_missing)
            except ValueError:
                raise FormatError(
                    f"{member}, line {number}: expected a relevance, a qid and features 1 to 46"
                ) from None


def _samples(member: str, format: str, shuffle: bool, fill_missing: float) -> Iterator[_Sample]:
    if format not in _FORMATS:
        raise ArgumentError(f"format must be one of {', '.join(_FORMATS)}, but got {format!r}")
    groups = itertools.groupby(_documents(member, fill_missing), lambda each: each.query)
    queries = [sorted(found, key=lambda each: -each.relevance) for _, found in groups]
    if shuffle:
        random.shuffle(queries)
    for documents in queries:
        if sum(each.relevance for each in documents):
            yield from _FORMATS[format](documents)


def train(
    filepath: str = "MQ2007/MQ2007/Fold1/train.txt",
    format: str = "pairwise",
    shuffle: bool = False,
    fill_missing: int = -1,
) -> Iterator[_Sample]:
    """Yields the samples, where other data sets return a reader. `shuffle` uses Python's `random` on the queries."""
    return _samples(filepath, format, shuffle, fill_missing)


def test(
    filepath: str = "MQ2007/MQ2007/Fold1/test.txt",
    format: str = "pairwise",
    shuffle: bool = False,
    fill_missing: int = -1,
) -> Iterator[_Sample]:
    return _samples(filepath, format, shuffle, fill_missing)


def fetch() -> str:
    return common.download(URL, "MQ2007", MD5)
