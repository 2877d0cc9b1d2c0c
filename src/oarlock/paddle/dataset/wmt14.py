"""French and English sentences. A sample is the ids of <s> source <e>, of <s> target, and of target <e>."""

import itertools
import string
from collections.abc import Iterator
from typing import TYPE_CHECKING

from oarlock.errors import ArgumentError
from oarlock.frontend.readers.vocabulary import END, START, UNKNOWN, SentencePair, decoded_lines, sentence_pairs
from oarlock.ir.aliases import PathLike, Reader
from oarlock.paddle.dataset import common
from oarlock.storage.archives import tar_files, tar_groups

if TYPE_CHECKING:
    from oarlock.paddle.v2.parameters import Parameters

__all__ = ["get_dict", "test", "train"]

URL_TRAIN, MD5_TRAIN = "http://paddlemodels.bj.bcebos.com/wmt/wmt14.tgz", "0791583d57d5beb693b9414c5b36798c"
URL_MODEL, MD5_MODEL = "http://paddlemodels.bj.bcebos.com/wmt%2Fwmt14.tgz", "0cb4a5366189b6acba876491c8724fa3"
URL_DEV_TEST = "http://www-lium.univ-lemans.fr/~schwenk/cslm_joint_paper/data/dev+test.tgz"
MD5_DEV_TEST = "7d7897317ddd8ba0ae5c5fa7248d3ff5"

UNK, UNK_IDX = UNKNOWN, 2
_LONGEST = 80


def _dictionary(content: bytes, size: int) -> dict[str, int]:
    lines = itertools.islice(decoded_lines(content, "the archive's dictionary"), max(size, 0))
    return {line.strip(string.whitespace): index for index, line in enumerate(lines)}


def read_dictionaries(path: PathLike, size: int) -> list[dict[str, int]]:
    """The ids of the source's words, and of the target's."""
    return [_dictionary(words, size) for words in tar_files(path, "src.dict", "trg.dict")]


def _archive() -> str:
    return common.download(URL_TRAIN, "wmt14", MD5_TRAIN)


def reader_creator(tar_file: PathLike, file_name: str, dict_size: int) -> Reader[SentencePair]:
    def reader() -> Iterator[SentencePair]:
        corpora, *word_lists = tar_groups(tar_file, file_name, "src.dict", "trg.dict")
        source_ids, target_ids = (_dictionary(words[0], dict_size) for words in word_lists)
        if not {START, END} <= target_ids.keys():
            raise ArgumentError(f"a dict_size of {dict_size} leaves out {START} or {END}")
        for source_words, target_words in itertools.chain(*map(sentence_pairs, corpora)):
            source = [source_ids.get(word, UNK_IDX) for word in (START, *source_words, END)]
            target = [target_ids.get(word, UNK_IDX) for word in target_words]
            if max(len(source), len(target)) <= _LONGEST:
                yield source, [target_ids[START], *target], [*target, target_ids[END]]

    return reader


def train(dict_size: int) -> Reader[SentencePair]:
    return reader_creator(_archive(), "train/train", dict_size)


def test(dict_size: int) -> Reader[SentencePair]:
    return reader_creator(_archive(), "test/test", dict_size)


def gen(dict_size: int) -> Reader[SentencePair]:
    return reader_creator(_archive(), "gen/gen", dict_size)


def get_dict(dict_size: int, reverse: bool = True) -> tuple[dict[str, int] | dict[int, str], ...]:
    """The source and target vocabularies. With `reverse` they map ids to words."""
    both = read_dictionaries(_archive(), dict_size)
    return tuple({index: word for word, index in ids.items()} if reverse else ids for ids in both)


def model() -> "Parameters":
    """The v2 Parameters of a trained translator."""
    from oarlock.paddle.v2.parameters import Parameters

    return Parameters.from_tar(common.download(URL_MODEL, "wmt14", MD5_MODEL))


def fetch() -> None:
    _archive()
    common.download(URL_MODEL, "wmt14", MD5_MODEL)
