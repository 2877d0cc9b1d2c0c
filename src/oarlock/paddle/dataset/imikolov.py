"""Penn Treebank sentences. A sample is a tuple of n word ids, or a sentence's ids and the same shifted by one."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping

from oarlock.errors import ArgumentError
from oarlock.frontend.readers.vocabulary import END, START, UNKNOWN, Word, lines_of, ranked
from oarlock.ir.aliases import PathLike, Reader
from oarlock.paddle.dataset import common
from oarlock.storage.archives import tar_files

__all__ = ["build_dict", "test", "train"]

URL, MD5 = "https://dataset.bj.bcebos.com/imikolov%2Fsimple-examples.tgz", "30177ea32e27c525793142b6bf2c8e2d"

PART_NAME = "simple-examples/data/ptb.{}.txt"
_TRAIN, _VALID = map(PART_NAME.format, ("train", "valid"))

_Sample = tuple[int, ...] | tuple[list[int], list[int]]


class DataType:
    NGRAM = 1
    SEQ = 2


def read_lines(path: PathLike, *names: str) -> list[bytes]:
    return [line for text in tar_files(path, *names) for line in lines_of(text)]


def _lines(*names: str) -> list[bytes]:
    return read_lines(common.download(URL, "imikolov", MD5), *names)


def word_count(f: Iterable[Word], word_freq: dict[Word, int] | None = None) -> dict[Word, int]:
    """Adds the words of these lines, and a start and an end mark for each line, to the counts."""
    counts: dict[Word, int] = Counter() if word_freq is None else word_freq
    for word, count in Counter(word for line in f for word in (*line.split(), START, END)).items():
        counts[word] = counts.get(word, 0) + count
    return counts


def build_dict(min_word_freq: int = 50) -> dict[Word, int]:
    """Builds the vocabulary. Keys are bytes, except "<s>", "<e>" and "<unk>"; the corpus's b"<unk>" is a plain word."""
    return ranked(word_count(_lines(_TRAIN, _VALID)), min_word_freq)


def reader_creator(filename: str, word_idx: Mapping[Word, int], n: int, data_type: int) -> Reader[_Sample]:
    return samples_of(lambda: _lines(filename), word_idx, n, data_type)


def samples_of(
    lines: Callable[[], list[bytes]], word_idx: Mapping[Word, int], n: int, data_type: int
) -> Reader[_Sample]:
    def ngrams() -> Iterator[tuple[int, ...]]:
        unknown = word_idx[UNKNOWN]
        for line in lines():
            marked: list[Word] = [START, *line.split(), END]
            ids = tuple(word_idx.get(word, unknown) for word in marked)
            yield from (ids[start : start + n] for start in range(len(ids) - n + 1))

    def sentences() -> Iterator[tuple[list[int], list[int]]]:
        unknown = word_idx[UNKNOWN]
        for line in lines():
            ids = [word_idx.get(word, unknown) for word in line.split()]
            if n <= 0 or len(ids) < n:
                yield [word_idx[START], *ids], [*ids, word_idx[END]]

    if data_type == DataType.SEQ:
        return sentences
    if data_type != DataType.NGRAM:
        raise ArgumentError(f"data_type should be DataType.NGRAM or DataType.SEQ, but is {data_type!r}")
    if n < 0:
        raise ArgumentError(f"an n-gram cannot have {n} words")
    return ngrams


def train(word_idx: Mapping[Word, int], n: int, data_type: int = DataType.NGRAM) -> Reader[_Sample]:
    """Returns a reader. With DataType.SEQ, a positive `n` drops sentences of over `n` tokens, counting "<s>"."""
    return reader_creator(_TRAIN, word_idx, n, data_type)


def test(word_idx: Mapping[Word, int], n: int, data_type: int = DataType.NGRAM) -> Reader[_Sample]:
    return reader_creator(_VALID, word_idx, n, data_type)


def fetch() -> None:
    common.download(URL, "imikolov", MD5)
