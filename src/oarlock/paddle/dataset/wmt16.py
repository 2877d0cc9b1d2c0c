"""English and German captions. A sample is the ids of <s> source <e>, of <s> target, and of target <e>."""

import contextlib
import functools
import string
from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from oarlock.errors import ArgumentError, FormatError, StorageError
from oarlock.frontend.readers.vocabulary import END, START, UNKNOWN, SentencePair, sentence_pairs
from oarlock.ir.aliases import Reader
from oarlock.paddle.dataset import common
from oarlock.storage.archives import tar_files, text_lines
from oarlock.storage.folder import as_path, save_files

__all__ = ["fetch", "get_dict", "test", "train", "validation"]

DATA_URL, DATA_MD5 = "http://paddlemodels.bj.bcebos.com/wmt/wmt16.tar.gz", "0c38be43600334966403524a40dcd81e"

TOTAL_EN_WORDS, TOTAL_DE_WORDS = 11250, 19220
START_MARK, END_MARK, UNK_MARK = _MARKS = START, END, UNKNOWN
_LANGUAGES = ("en", "de")  # in the order of the corpus's columns


def _archive() -> str:
    return common.download(DATA_URL, "wmt16", DATA_MD5, "wmt16.tar.gz")


def _column(language: str) -> int:
    if language not in _LANGUAGES:
        raise ArgumentError(f"the language should be 'en' or 'de', but is {language!r}")
    return _LANGUAGES.index(language)


def _capped(size: int, column: int) -> int:
    return int(min(size, (TOTAL_EN_WORDS, TOTAL_DE_WORDS)[column]))


def commonest_words(corpus: bytes, column: int, size: int) -> list[str]:
    """Lists "<s>", "<e>", "<unk>" and then the words of one side, by falling count."""
    counts = Counter(word for pair in sentence_pairs(corpus) for word in pair[column])
    room = size - len(_MARKS)
    return [*_MARKS, *(word for word, _ in counts.most_common(room if room >= 0 else None))]


def _vocabulary(column: int, size: int, read_corpus: Callable[[], bytes]) -> list[str]:
    """Lists the commonest words. A cached list wins, as a model may be trained on it."""
    path = as_path(common.DATA_HOME) / "wmt16" / f"{_LANGUAGES[column]}_{size}.dict"
    with contextlib.suppress(FileNotFoundError, FormatError):
        words = [line.strip(string.whitespace) for line in text_lines(path)]
        while words and not words[-1]:
            words.pop()
        if len(words) == size:
            return words
    words = commonest_words(read_corpus(), column, size)
    with contextlib.suppress(StorageError):  # a read-only cache will do
        save_files(path.parent, {path.name: lambda file: file.write("\n".join([*words, ""]).encode())})
    return words


def _ids(words: list[str]) -> dict[str, int]:
    return {word: index for index, word in enumerate(words)}


def numbered_pairs(
    corpus: bytes, column: int, source_ids: Mapping[str, int], target_ids: Mapping[str, int]
) -> Iterator[SentencePair]:
    """The samples of a corpus whose source is in this column."""
    start, end, unknown = (source_ids[mark] for mark in _MARKS)
    for pair in sentence_pairs(corpus):
        source = [source_ids.get(word, unknown) for word in pair[column]]
        target = [target_ids.get(word, unknown) for word in pair[1 - column]]
        yield [start, *source, end], [start, *target], [*target, end]


def reader_creator(
    tar_file: str, file_name: str, src_dict_size: int, trg_dict_size: int, src_lang: str
) -> Reader[SentencePair]:
    column = _column(src_lang)

    def reader() -> Iterator[SentencePair]:
        corpus, training = tar_files(tar_file, file_name, "wmt16/train")
        source_ids = _ids(_vocabulary(column, src_dict_size, lambda: training))
        target_ids = _ids(_vocabulary(1 - column, trg_dict_size, lambda: training))
        yield from numbered_pairs(corpus, column, source_ids, target_ids)

    return reader


def _part(name: str, src_dict_size: int, trg_dict_size: int, src_lang: str = "en") -> Reader[SentencePair]:
    column = _column(src_lang)
    sizes = _capped(src_dict_size, column), _capped(trg_dict_size, 1 - column)
    return reader_creator(_archive(), f"wmt16/{name}", *sizes, src_lang)


train, test, validation = (functools.partial(_part, name) for name in ("train", "test", "val"))


def get_dict(lang: str, dict_size: int, reverse: bool = False) -> dict[str, int] | dict[int, str]:
    """Returns a language's vocabulary, from words to ids, or with `reverse` from ids to words."""
    column = _column(lang)
    words = _vocabulary(column, _capped(dict_size, column), lambda: tar_files(_archive(), "wmt16/train")[0])
    return dict(enumerate(words)) if reverse else _ids(words)


def fetch() -> None:
    _archive()
