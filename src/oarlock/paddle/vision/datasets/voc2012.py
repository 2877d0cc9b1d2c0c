"""PASCAL VOC 2012's photographs, with a class for each pixel."""

import numpy as np
from PIL import Image

from oarlock.ir.aliases import PathLike
from oarlock.paddle.dataset.common import given_or_downloaded
from oarlock.paddle.vision.datasets._pictures import PictureArchive, Pictures, Transform
from oarlock.storage.archives import tar_files

VOC_URL, VOC_MD5 = "https://dataset.bj.bcebos.com/voc/VOCtrainval_11-May-2012.tar", "6cd6e144f989b92b3379bac3b3de84fd"
_ROOT = "VOCdevkit/VOC2012"
_LISTS = {"train": "trainval", "valid": "val", "test": "train"}


class VOC2012(Pictures):
    """A sample is an RGB image and its mask. As in Paddle, "train" holds all of "valid" and "test"."""

    def __init__(
        self,
        data_file: PathLike | None = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, _LISTS, transform, backend)
        self.data_file = given_or_downloaded(data_file, "data_file", download, VOC_URL, "voc2012", VOC_MD5)
        (listing,) = tar_files(self.data_file, f"{_ROOT}/ImageSets/Segmentation/{_LISTS[self.mode]}.txt")
        names = [name for line in listing.decode("utf-8-sig", "replace").splitlines() if (name := line.strip())]
        self.data = [f"{_ROOT}/JPEGImages/{name}.jpg" for name in names]
        self.labels = [f"{_ROOT}/SegmentationClass/{name}.png" for name in names]
        self._pictures = PictureArchive(self.data_file, [*self.data, *self.labels])

    def __getitem__(self, idx: int) -> tuple[object, Image.Image | np.ndarray]:
        image, mask = self._transformed(self._pictures[self.data[idx]]), self._pictures[self.labels[idx]]
        return image, np.array(mask, self.dtype) if self.backend == "cv2" else mask

    def __len__(self) -> int:
        return len(self.data)
