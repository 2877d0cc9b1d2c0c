"""Photographs of 102 kinds of flower."""

import numpy as np

from oarlock.ir.aliases import PathLike
from oarlock.paddle.dataset import flowers
from oarlock.paddle.dataset.common import given_or_downloaded
from oarlock.paddle.vision.datasets._pictures import PictureArchive, Pictures, Transform

_PARTS = {"train": flowers.TRAIN_FLAG, "valid": flowers.VALID_FLAG, "test": flowers.TEST_FLAG}


class Flowers(Pictures):
    """A sample is an RGB image, and its class as int64 [1]. The classes count from 1.

    Differs: The pictures are read into memory. Paddle unpacks the archive beside itself.
    """

    def __init__(
        self,
        data_file: PathLike | None = None,
        label_file: PathLike | None = None,
        setid_file: PathLike | None = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, _PARTS, transform, backend)
        data = given_or_downloaded(data_file, "data_file", download, flowers.DATA_URL, "flowers", flowers.DATA_MD5)
        labels = given_or_downloaded(
            label_file, "label_file", download, flowers.LABEL_URL, "flowers", flowers.LABEL_MD5
        )
        parts = given_or_downloaded(setid_file, "setid_file", download, flowers.SETID_URL, "flowers", flowers.SETID_MD5)
        self.labels, self.indexes = flowers.read_row(labels, "labels"), flowers.read_row(parts, _PARTS[self.mode])
        self._pictures = PictureArchive(data, map(flowers.IMAGE_NAME.format, self.indexes))

    def __getitem__(self, idx: int) -> tuple[object, np.ndarray]:
        number = self.indexes[idx]
        picture = self._pictures[flowers.IMAGE_NAME.format(number)]
        return self._transformed(picture), np.array([self.labels[number - 1]], np.int64)

    def __len__(self) -> int:
        return len(self.indexes)
