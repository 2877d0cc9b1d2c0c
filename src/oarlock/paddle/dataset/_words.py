"""What the text corpora share."""

import io
from collections.abc import Iterator, Mapping
from typing import Any

START, END, UNKNOWN = "<s>", "<e>", "<unk>"


def ranked(counts: Mapping[Any, int], cutoff: int) -> dict[Any, int]:
    """Numbers the words seen more than `cutoff` times, by count and then by spelling, with "<unk>" last."""

    def rank(word: Any) -> tuple[int, bytes]:
        return -counts[word], word.encode() if isinstance(word, str) else word

    words = sorted((word for word, count in counts.items() if count > cutoff), key=rank)
    return {word: index for index, word in enumerate([*words, UNKNOWN])}


def sentence_pairs(corpus: bytes) -> Iterator[list[list[str]]]:
    """The words on each side of a line's tab. A line without exactly two sides is skipped."""
    for line in io.BytesIO(corpus):
        if len(sides := line.decode().strip().split("\t")) == 2:
            yield [side.split() for side in sides]
