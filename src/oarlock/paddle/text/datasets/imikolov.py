"""Penn Treebank sentences."""

import numpy as np

from oarlock.frontend.layers.common import choice
from oarlock.frontend.readers.vocabulary import ranked
from oarlock.ir.aliases import PathLike
from oarlock.paddle.dataset import imikolov
from oarlock.paddle.text.datasets._samples import Corpus, as_arrays


class Imikolov(Corpus):
    """With "NGRAM" a sample is `window_size` word ids. With "SEQ" it is a sentence's, and the same shifted by one."""

    _source = imikolov.URL, "imikolov", imikolov.MD5

    def __init__(
        self,
        data_file: PathLike | None = None,
        data_type: str = "NGRAM",
        window_size: int = -1,
        mode: str = "train",
        min_word_freq: int = 50,
        download: bool = True,
    ) -> None:
        self.data_type = choice("data_type", data_type.upper(), "NGRAM", "SEQ")
        super().__init__(data_file, mode, download)
        self.window_size, self.min_word_freq = window_size, min_word_freq

        def lines(*parts: str) -> list[bytes]:
            return imikolov.read_lines(self.data_file, *map(imikolov.PART_NAME.format, parts))

        self.word_idx = ranked(imikolov.word_count(lines("train", "valid")), min_word_freq)
        kind = getattr(imikolov.DataType, self.data_type)
        self.data = list(imikolov.samples_of(lambda: lines(self.mode), self.word_idx, window_size, kind)())

    def __getitem__(self, idx: int) -> tuple[np.ndarray, ...]:
        return as_arrays(self.data[idx])

    def __len__(self) -> int:
        return len(self.data)
