"""Film reviews. A sample is a list of word ids and a label: 0 for a positive review, 1 for a negative one."""

import re
from collections.abc import Iterator, Mapping

from oarlock.ir.aliases import Reader
from oarlock.paddle.dataset import imdb as _imdb
from oarlock.paddle.v2.dataset._text import as_text, with_bytes_too, with_text_keys

__all__ = ["build_dict", "fetch", "test", "tokenize", "train", "word_dict"]

URL, MD5, fetch = _imdb.URL, _imdb.MD5, _imdb.fetch


def tokenize(pattern: re.Pattern[str]) -> Iterator[list[str]]:
    return (list(map(as_text, words)) for words in _imdb.tokenize(pattern))


def build_dict(pattern: re.Pattern[str], cutoff: int) -> dict[str, int]:
    return with_text_keys(_imdb.build_dict(pattern, cutoff))


def word_dict() -> dict[str, int]:
    return with_text_keys(_imdb.word_dict())


def train(word_idx: Mapping[str, int]) -> Reader[tuple[list[int], int]]:
    return _imdb.train(with_bytes_too(word_idx))


def test(word_idx: Mapping[str, int]) -> Reader[tuple[list[int], int]]:
    return _imdb.test(with_bytes_too(word_idx))
