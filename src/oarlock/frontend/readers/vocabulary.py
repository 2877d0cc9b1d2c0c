"""Vocabularies and sentence pairs, for the text data sets."""

import io
from collections.abc import Iterator, Mapping

Word = str | bytes  # words from a corpus may be bytes, while the marks below are always text
SentencePair = tuple[list[int], list[int], list[int]]  # ids of <s> source <e>, of <s> target, and of target <e>

START, END, UNKNOWN = "<s>", "<e>", "<unk>"


def ranked(counts: Mapping[Word, int], cutoff: int) -> dict[Word, int]:
    """Numbers the words seen more than `cutoff` times, by count and then by spelling, with "<unk>" last."""

    def rank(word: Word) -> tuple[int, bytes]:
        return -counts[word], word.encode() if isinstance(word, str) else word

    words = sorted((word for word, count in counts.items() if count > cutoff), key=rank)
    return {word: index for index, word in enumerate([*words, UNKNOWN])}


def sentence_pairs(corpus: bytes) -> Iterator[list[list[str]]]:
    """The words on each side of a line's tab. A line without exactly two sides is skipped."""
    for line in io.BytesIO(corpus):
        if len(sides := line.decode().strip().split("\t")) == 2:
            yield [side.split() for side in sides]
