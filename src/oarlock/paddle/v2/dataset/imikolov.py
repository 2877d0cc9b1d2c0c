"""Penn Treebank sentences. A sample is a tuple of n word ids, or a sentence's ids and the same shifted by one."""

from collections.abc import Mapping

from oarlock.ir.aliases import Reader
from oarlock.paddle.dataset import imikolov as _imikolov
from oarlock.paddle.dataset.imikolov import DataType
from oarlock.paddle.v2.dataset._text import with_bytes_too, with_text_keys

__all__ = ["DataType", "build_dict", "fetch", "test", "train"]

URL, MD5, fetch = _imikolov.URL, _imikolov.MD5, _imikolov.fetch


def build_dict(min_word_freq: int = 50) -> dict[str, int]:
    return with_text_keys(_imikolov.build_dict(min_word_freq))


def train(word_idx: Mapping[str, int], n: int, data_type: int = DataType.NGRAM) -> Reader[object]:
    return _imikolov.train(with_bytes_too(word_idx), n, data_type)


def test(word_idx: Mapping[str, int], n: int, data_type: int = DataType.NGRAM) -> Reader[object]:
    return _imikolov.test(with_bytes_too(word_idx), n, data_type)
