"""Python 2 had one kind of string, so v2's dictionaries have text where those of `paddle.dataset` have bytes."""

from collections.abc import Mapping
from typing import Any

from oarlock.paddle.dataset.imikolov import UNKNOWN


def as_text(word: str | bytes) -> str:
    return word if isinstance(word, str) else word.decode("utf-8", "surrogateescape")


def with_text_keys(ranked: Mapping[Any, int]) -> dict[str, int]:
    """Decodes and renumbers a vocabulary. A literal "<unk>" in the corpus merges with the unknown word, the last id."""
    words = [word for word in map(as_text, ranked) if word != UNKNOWN]
    return {word: index for index, word in enumerate([*words, UNKNOWN])}


def with_bytes_too(word_idx: Mapping[Any, int]) -> dict[Any, int]:
    encoded = {word.encode("utf-8", "surrogateescape"): at for word, at in word_idx.items() if isinstance(word, str)}
    return {**encoded, **word_idx}
