"""Film ratings."""

import numpy as np

from oarlock.ir.aliases import PathLike
from oarlock.paddle.dataset.movielens import MD5, URL, read_ratings, read_tables
from oarlock.paddle.text.datasets._samples import Corpus, as_arrays


class Movielens(Corpus):
    """A sample is vectors of the user, gender, age, job, film, categories, title words, and 2 * stars - 5.

    Differs: Categories and words are numbered alphabetically, and the split leaves NumPy's generator alone.
    """

    _source = URL, "sentiment", MD5  # that is Paddle's folder for it

    def __init__(
        self,
        data_file: PathLike | None = None,
        mode: str = "train",
        test_ratio: float = 0.1,
        rand_seed: int | None = 0,
        download: bool = True,
    ) -> None:
        super().__init__(data_file, mode, download)
        self.test_ratio, self.rand_seed, tables = test_ratio, rand_seed, read_tables(self.data_file)
        self.movie_info, self.user_info, self.movie_title_dict, self.categories_dict = tables
        self.data = list(read_ratings(self.data_file, tables, rand_seed, test_ratio, self.mode == "test"))

    def __getitem__(self, idx: int) -> tuple[np.ndarray, ...]:
        return tuple(map(np.atleast_1d, as_arrays(self.data[idx])))

    def __len__(self) -> int:
        return len(self.data)
