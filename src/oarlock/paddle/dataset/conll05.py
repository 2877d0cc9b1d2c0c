"""Semantic roles. A sample is nine lists, each as long as the sentence.

They are the words, the five words centred on the verb, the verb's lemma, a mark on those five, and the labels.
"""

import gzip
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from oarlock.errors import FormatError, warn
from oarlock.ir.aliases import PathLike, Reader
from oarlock.paddle.dataset import common
from oarlock.storage.archives import tar_files, text_lines

__all__ = ["get_dict", "get_embedding", "test"]

_SITE = "http://paddlemodels.bj.bcebos.com/conll05st"
DATA_URL, DATA_MD5 = f"{_SITE}/conll05st-tests.tar.gz", "387719152ae52d60422c016e92a742fc"
WORDDICT_URL, WORDDICT_MD5 = f"{_SITE}%2FwordDict.txt", "ea7fb7d4c75cc6254716f0177a506baa"
VERBDICT_URL, VERBDICT_MD5 = f"{_SITE}%2FverbDict.txt", "0d2977293bbb6cbefab5b0f97db1e77c"
TRGDICT_URL, TRGDICT_MD5 = f"{_SITE}%2FtargetDict.txt", "d8c7f03ceb5fc2e5a0fa7503a4353751"
EMB_URL, EMB_MD5 = f"{_SITE}%2Femb", "bf436eb0faa1f6f9103017f8be57cdb7"

UNK_IDX = 0
TEST_NAMES = tuple(f"conll05st-release/test.wsj/{kind}/test.wsj.{kind}.gz" for kind in ("words", "props"))

_Proposition = tuple[list[str], str, list[str]]  # a sentence's words, one of its verbs, and a label for each word
_Ids = Mapping[str, int]
_Sample = tuple[Sequence[int | None], ...]


def load_dict(filename: PathLike) -> dict[str, int]:
    """Reads a vocabulary, in which a word's id is its line number, from 0."""
    words = [line.strip() for line in text_lines(filename)]
    if words[-1:] == [""]:  # kept, since the size of a trained embedding may count it
        warn(f"{filename} ends with a blank line, which counts as a word, as it did in Paddle")
    return {word: index for index, word in enumerate(words)}


def load_label_dict(filename: PathLike) -> dict[str, int]:
    """Numbers the labels: B and I for each role, then O. The roles are sorted; Paddle's order changes between runs."""
    roles = sorted({line[2:] for line in map(str.strip, text_lines(filename)) if line.startswith(("B-", "I-"))})
    if not roles:
        raise FormatError(f"{filename} has no line that starts with B- or I-")
    labels = [f"{place}-{role}" for role in roles for place in "BI"]
    return {label: index for index, label in enumerate([*labels, "O"])}


def _labels(brackets: Iterable[str], path: PathLike) -> Iterator[str]:
    """Turns `(A0*`, `*)`, `*` into B-A0, I-A0, O."""
    role = None
    for bracket in brackets:
        if bracket.startswith("("):
            role = bracket[1:].partition("*")[0]
            yield f"B-{role}"
        elif bracket == "*" or (bracket == "*)" and role):
            yield f"I-{role}" if role else "O"
        else:
            raise FormatError(f"{path} has {bracket!r} where a role's bracket or * should be")
        if ")" in bracket:
            role = None


def corpus_reader(data_path: PathLike, words_name: str, props_name: str) -> Reader[_Proposition]:
    """Gives the words, a verb and its labels, for each verb of each sentence."""

    def reader() -> Iterator[_Proposition]:
        words, props = (gzip.decompress(file).splitlines() for file in tar_files(data_path, words_name, props_name))
        rows = ([word.strip().decode(), *prop.decode().split()] for word, prop in zip(words, props))
        for in_sentence, block in itertools.groupby(rows, lambda row: len(row) > 1):
            if in_sentence:
                sentence, lemmas, *columns = zip(*block)
                for verb, brackets in zip((lemma for lemma in lemmas if lemma != "-"), columns):
                    yield list(sentence), verb, list(_labels(brackets, data_path))

    return reader


def numbered(proposition: _Proposition, word_dict: _Ids, predicate_dict: _Ids, label_dict: _Ids) -> _Sample:
    sentence, verb, labels = proposition
    length, centre = len(sentence), labels.index("B-V")
    padded = [word_dict.get(word, UNK_IDX) for word in ("bos", "bos", *sentence, "eos", "eos")]
    repeated = [[index] * length for index in (*padded[centre : centre + 5], predicate_dict.get(verb))]
    marks = [int(abs(place - centre) <= 2) for place in range(length)]
    return padded[2:-2], *repeated, marks, [label_dict.get(label) for label in labels]


def reader_creator(
    corpus_reader: Reader[_Proposition], word_dict: Any = None, predicate_dict: Any = None, label_dict: Any = None
) -> Reader[_Sample]:
    return lambda: (numbered(each, word_dict, predicate_dict, label_dict) for each in corpus_reader())


def get_dict() -> tuple[dict[str, int], dict[str, int], dict[str, int]]:
    """The ids of words, of verbs and of labels."""
    return (
        load_dict(_download(WORDDICT_URL, WORDDICT_MD5)),
        load_dict(_download(VERBDICT_URL, VERBDICT_MD5)),
        load_label_dict(_download(TRGDICT_URL, TRGDICT_MD5)),
    )


def get_embedding() -> str:
    """The path of a file of trained word vectors."""
    return _download(EMB_URL, EMB_MD5)


def test() -> Reader[_Sample]:
    dictionaries = get_dict()
    return reader_creator(corpus_reader(_download(DATA_URL, DATA_MD5), *TEST_NAMES), *dictionaries)


def fetch() -> None:
    for url, md5 in [(WORDDICT_URL, WORDDICT_MD5), (VERBDICT_URL, VERBDICT_MD5), (TRGDICT_URL, TRGDICT_MD5)]:
        _download(url, md5)
    _download(DATA_URL, DATA_MD5)
    get_embedding()


def _download(url: str, md5: str) -> str:
    return common.download(url, "conll05st", md5)
