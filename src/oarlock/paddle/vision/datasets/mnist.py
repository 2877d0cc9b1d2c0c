"""Grey pictures of digits and of clothes."""

import numpy as np

from oarlock.ir.aliases import PathLike
from oarlock.paddle.dataset import common, mnist
from oarlock.paddle.vision.datasets._pictures import Pictures, Transform


class MNIST(Pictures):
    """A sample is an image of 28 by 28, and its digit as int64 [1]. The files are gzipped IDX."""

    NAME, URL_PREFIX = "mnist", mnist.URL_PREFIX
    TRAIN_IMAGE_URL, TRAIN_IMAGE_MD5 = mnist.TRAIN_IMAGE_URL, mnist.TRAIN_IMAGE_MD5
    TRAIN_LABEL_URL, TRAIN_LABEL_MD5 = mnist.TRAIN_LABEL_URL, mnist.TRAIN_LABEL_MD5
    TEST_IMAGE_URL, TEST_IMAGE_MD5 = mnist.TEST_IMAGE_URL, mnist.TEST_IMAGE_MD5
    TEST_LABEL_URL, TEST_LABEL_MD5 = mnist.TEST_LABEL_URL, mnist.TEST_LABEL_MD5

    def __init__(
        self,
        image_path: PathLike | None = None,
        label_path: PathLike | None = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, ("train", "test"), transform, backend)

        def located(kind: str, path: PathLike | None) -> PathLike:
            url, md5 = (getattr(self, f"{self.mode}_{kind}_{field}".upper()) for field in ("url", "md5"))
            return common.given_or_downloaded(path, f"{kind}_path", download, url, self.NAME, md5)

        self.image_path, self.label_path = located("image", image_path), located("label", label_path)
        images, labels = mnist.read_digits(self.image_path, self.label_path)
        self._shape = images.shape[1:]
        self.images = [each.ravel() for each in images.astype(np.float32)]
        self.labels = list(np.array(labels, np.int64)[:, None])

    def __getitem__(self, idx: int) -> tuple[object, np.ndarray]:
        return self._transformed(np.reshape(self.images[idx], self._shape)), np.array(self.labels[idx], np.int64)

    def __len__(self) -> int:
        return len(self.labels)


class FashionMNIST(MNIST):
    """Ten kinds of clothing, in MNIST's format."""

    NAME, URL_PREFIX = "fashion-mnist", "https://dataset.bj.bcebos.com/fashion_mnist/"
    TRAIN_IMAGE_URL, TRAIN_IMAGE_MD5 = f"{URL_PREFIX}train-images-idx3-ubyte.gz", "8d4fb7e6c68d591d4c3dfef9ec88bf0d"
    TRAIN_LABEL_URL, TRAIN_LABEL_MD5 = f"{URL_PREFIX}train-labels-idx1-ubyte.gz", "25c81989df183df01b3e8a0aad5dffbe"
    TEST_IMAGE_URL, TEST_IMAGE_MD5 = f"{URL_PREFIX}t10k-images-idx3-ubyte.gz", "bef4ecab320f06d8554ea6380940ec79"
    TEST_LABEL_URL, TEST_LABEL_MD5 = f"{URL_PREFIX}t10k-labels-idx1-ubyte.gz", "bb300cfdad3c16e7a12a480ee83cd310"
