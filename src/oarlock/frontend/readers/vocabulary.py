"""Vocabularies and sentence pairs, for the text data sets."""

import codecs
import io
from collections.abc import Iterator, Mapping

from oarlock.errors import FormatError

Word = str | bytes  # words from a corpus may be bytes, while the marks below are always text
SentencePair = tuple[list[int], list[int], list[int]]  # ids of <s> source <e>, of <s> target, and of target <e>

START, END, UNKNOWN = "<s>", "<e>", "<unk>"


def ranked(counts: Mapping[Word, int], cutoff: int) -> dict[Word, int]:
    """Numbers the words seen more than `cutoff` times, by count and then by spelling, with "<unk>" last."""

    def rank(word: Word) -> tuple[int, bytes]:
        return -counts[word], word.encode() if isinstance(word, str) else word

    words = sorted((word for word, count in counts.items() if count > cutoff), key=rank)
    return {word: index for index, word in enumerate([*words, UNKNOWN])}


def lines_of(content: bytes) -> Iterator[bytes]:
    """The lines of a file from an archive, without a byte order mark."""
    return io.BytesIO(content.removeprefix(codecs.BOM_UTF8))


def decoded_lines(content: bytes, noun: str) -> Iterator[str]:
    for number, line in enumerate(lines_of(content), 1):
        try:
            yield line.decode()
        except UnicodeDecodeError:
            raise FormatError(f"{noun} is not UTF-8 text at line {number}; save it as UTF-8") from None


def sentence_pairs(corpus: bytes) -> Iterator[list[list[str]]]:
    """The words on each side of a line's tab. A line without exactly two sides is skipped."""
    for line in decoded_lines(corpus, "the archive's corpus"):
        if len(sides := line.strip().split("\t")) == 2:
            yield [side.split() for side in sides]
