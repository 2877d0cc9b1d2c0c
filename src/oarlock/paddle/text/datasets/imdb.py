"""Film reviews."""

import itertools
from collections import Counter

import numpy as np

from oarlock.errors import FormatError
from oarlock.frontend.readers.vocabulary import UNKNOWN, ranked
from oarlock.ir.aliases import PathLike
from oarlock.paddle.dataset.imdb import MD5, URL, read_reviews, review_files
from oarlock.paddle.text.datasets._samples import Corpus, as_arrays


class Imdb(Corpus):
    """A sample is a review's word ids, and [0] if it is positive or [1] if not.

    `word_idx` numbers the words, as bytes, that occur more than `cutoff` times in both parts together.
    """

    _source = URL, "imdb", MD5

    def __init__(
        self, data_file: PathLike | None = None, mode: str = "train", cutoff: int = 150, download: bool = True
    ) -> None:
        super().__init__(data_file, mode, download)
        counts: Counter[str | bytes] = Counter()
        reviews: dict[str, list[list[bytes]]] = {"pos": [], "neg": []}
        for name, words in read_reviews(self.data_file, review_files("train|test", "pos|neg").match):
            counts.update(words)
            _, part, opinion, *_ = name.split("/")
            if part == self.mode:
                reviews[opinion].append(words)
        if not any(reviews.values()):
            raise FormatError(f"{self.data_file} holds no reviews in aclImdb/{self.mode}/pos or neg")
        self.word_idx = ranked(counts, cutoff)
        unknown = itertools.repeat(self.word_idx[UNKNOWN])
        self.docs = [list(map(self.word_idx.get, words, unknown)) for group in reviews.values() for words in group]
        self.labels = [label for label, group in enumerate(reviews.values()) for _ in group]

    def __getitem__(self, idx: int) -> tuple[np.ndarray, ...]:
        return as_arrays([self.docs[idx], [self.labels[idx]]])

    def __len__(self) -> int:
        return len(self.docs)
