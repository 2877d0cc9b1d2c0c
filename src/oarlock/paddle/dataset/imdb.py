"""Film reviews. A sample is a list of word ids and a label: 0 for a positive review, 1 for a negative one."""

import itertools
import re
import string
from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from oarlock.frontend.readers.vocabulary import UNKNOWN, Word, ranked
from oarlock.ir.aliases import PathLike, Reader
from oarlock.paddle.dataset import common
from oarlock.storage.archives import tar_members

__all__ = ["build_dict", "test", "train"]

URL, MD5 = "https://dataset.bj.bcebos.com/imdb%2FaclImdb_v1.tar.gz", "7c2ac02c03563afcf9b574c7e56c153a"

_PUNCTUATION = string.punctuation.encode()


def read_reviews(path: PathLike, wanted: Callable[[str], object]) -> Iterator[tuple[str, list[bytes]]]:
    """The name and the words of each wanted file."""
    for name, text in tar_members(path, wanted):
        yield name, text.lower().translate(None, _PUNCTUATION).split()


def _reviews(wanted: Callable[[str], object]) -> Iterator[tuple[str, list[bytes]]]:
    return read_reviews(common.download(URL, "imdb", MD5), wanted)


def review_files(part: str, opinion: str) -> re.Pattern[str]:
    return re.compile(rf"aclImdb/({part})/({opinion})/.*\.txt$")


def tokenize(pattern: re.Pattern[str]) -> Iterator[list[bytes]]:
    """The words of each file whose name matches, in lower case and without punctuation."""
    return (words for _, words in _reviews(pattern.match))


def build_dict(pattern: re.Pattern[str], cutoff: int) -> dict[Word, int]:
    """Builds the vocabulary. Its keys are bytes, except for "<unk>"."""
    return ranked(Counter(itertools.chain.from_iterable(tokenize(pattern))), cutoff)


def word_dict() -> dict[Word, int]:
    return build_dict(review_files("train|test", "pos|neg"), 150)


def reader_creator(
    pos_pattern: re.Pattern[str], neg_pattern: re.Pattern[str], word_idx: Mapping[Word, int]
) -> Reader[tuple[list[int], int]]:
    """Returns a reader of reviews, with all the positive ones first."""
    unknown = itertools.repeat(word_idx[UNKNOWN])
    samples = [
        (list(map(word_idx.get, words, unknown)), label)
        for name, words in _reviews(lambda name: pos_pattern.match(name) or neg_pattern.match(name))
        for label, pattern in enumerate([pos_pattern, neg_pattern])
        if pattern.match(name)
    ]
    samples.sort(key=lambda sample: sample[1])
    return lambda: iter(samples)


def train(word_idx: Mapping[Word, int]) -> Reader[tuple[list[int], int]]:
    return reader_creator(review_files("train", "pos"), review_files("train", "neg"), word_idx)


def test(word_idx: Mapping[Word, int]) -> Reader[tuple[list[int], int]]:
    return reader_creator(review_files("test", "pos"), review_files("test", "neg"), word_idx)


def fetch() -> None:
    common.download(URL, "imdb", MD5)
