"""Small colour photographs."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from oarlock.ir.aliases import PathLike
from oarlock.paddle.dataset import cifar, common
from oarlock.paddle.vision.datasets._pictures import Pictures, Transform


class Cifar10(Pictures):
    """A sample is an RGB image of 32 by 32, and its class as a 0-D int64 array."""

    data_url, data_md5 = cifar.CIFAR10_URL, cifar.CIFAR10_MD5
    _batch_names: ClassVar[Mapping[str, str]] = {"train": "data_batch", "test": "test_batch"}

    def __init__(
        self,
        data_file: PathLike | None = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, self._batch_names, transform, backend)
        source = self.data_url, "cifar", self.data_md5
        self.data_file = common.given_or_downloaded(data_file, "data_file", download, *source)
        batches = dict(cifar.read_batches(self.data_file, self._batch_names[self.mode]))
        self.data = [sample for name in sorted(batches) for sample in batches[name]]

    def __getitem__(self, idx: int) -> tuple[object, np.ndarray]:
        planes, label = self.data[idx]
        return self._transformed(np.reshape(planes, (3, 32, 32)).transpose(1, 2, 0)), np.array(label, np.int64)

    def __len__(self) -> int:
        return len(self.data)


class Cifar100(Cifar10):
    """The same, with a hundred classes."""

    data_url, data_md5 = cifar.CIFAR100_URL, cifar.CIFAR100_MD5
    _batch_names: ClassVar[Mapping[str, str]] = {"train": "train", "test": "test"}
