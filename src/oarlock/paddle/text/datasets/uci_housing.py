"""Boston house prices."""

import numpy as np

from oarlock.frontend.default_dtype import get_default_dtype
from oarlock.ir.aliases import PathLike
from oarlock.paddle.dataset.uci_housing import MD5, URL, feature_names, read_parts  # noqa: F401
from oarlock.paddle.text.datasets._samples import Corpus


class UCIHousing(Corpus):
    """A sample is 13 scaled features and a price. The first four fifths of the rows are for training."""

    _source = URL, "uci_housing", MD5

    def __init__(self, data_file: PathLike | None = None, mode: str = "train", download: bool = True) -> None:
        super().__init__(data_file, mode, download)
        self.data, self.dtype = read_parts(self.data_file)[self.mode == "test"], get_default_dtype()

    def __getitem__(self, idx: int) -> tuple[np.ndarray, np.ndarray]:
        row = self.data[idx].astype(self.dtype)
        return row[:-1], row[-1:]

    def __len__(self) -> int:
        return len(self.data)
