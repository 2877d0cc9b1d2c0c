"""Small colour photographs. A sample is 3072 float32 values in [0, 1], channel by channel, and a label."""

import io
from collections.abc import Iterator

import numpy as np

from oarlock.errors import FormatError
from oarlock.ir.aliases import PathLike, Reader
from oarlock.paddle.dataset import common
from oarlock.storage.archives import tar_members
from oarlock.storage.pickle_reader import PickledArray, unpickle
from oarlock.storage.source import Source

__all__ = ["test10", "test100", "train10", "train100"]

URL_PREFIX = "https://dataset.bj.bcebos.com/cifar/"
CIFAR10_URL, CIFAR10_MD5 = f"{URL_PREFIX}cifar-10-python.tar.gz", "c58f30108f718f92721af3b95e74349a"
CIFAR100_URL, CIFAR100_MD5 = f"{URL_PREFIX}cifar-100-python.tar.gz", "eb9058c3a382ffc7106e4002c42a8d85"


def _read_batch(content: bytes, name: str) -> list[tuple[np.ndarray, int]]:
    source = Source(io.BytesIO(content), name, len(content))
    try:
        batch = unpickle(source)
    except FormatError as error:  # raised again here, since inside the unpickler it names a line of pickle.py
        raise FormatError(*error.args) from None
    items = batch.items() if isinstance(batch, dict) else ()
    fields = {key.decode("latin1") if isinstance(key, bytes) else key: value for key, value in items}
    images, labels = (
        field.read(source) if isinstance(field, PickledArray) else field
        for field in (fields.get("data"), fields.get("labels", fields.get("fine_labels")))
    )
    if labels is None or not isinstance(images, np.ndarray) or np.shape(labels) != images.shape[:1]:
        raise source.error("is not a CIFAR batch, with data and a label for each row")
    return list(zip(images, map(int, labels)))


def read_batches(filename: PathLike, sub_name: str) -> Iterator[tuple[str, list[tuple[np.ndarray, int]]]]:
    """The name and the uint8 samples of each batch that has `sub_name` in its name, in the archive's order."""
    name = None
    for name, content in tar_members(filename, lambda name: sub_name in name):
        yield name, _read_batch(content, f"{name} in {filename}")
    if name is None:
        raise FormatError(f"{filename} holds no file with '{sub_name}' in its name")


def reader_creator(filename: str, sub_name: str, cycle: bool = False) -> Reader[tuple[np.ndarray, int]]:
    def reader() -> Iterator[tuple[np.ndarray, int]]:
        while True:
            for _, samples in read_batches(filename, sub_name):
                yield from ((np.divide(image, 255, dtype=np.float32), label) for image, label in samples)
            if not cycle:
                return

    return reader


def train10(cycle: bool = False) -> Reader[tuple[np.ndarray, int]]:
    return reader_creator(common.download(CIFAR10_URL, "cifar", CIFAR10_MD5), "data_batch", cycle)


def test10(cycle: bool = False) -> Reader[tuple[np.ndarray, int]]:
    return reader_creator(common.download(CIFAR10_URL, "cifar", CIFAR10_MD5), "test_batch", cycle)


def train100() -> Reader[tuple[np.ndarray, int]]:
    return reader_creator(common.download(CIFAR100_URL, "cifar", CIFAR100_MD5), "train")


def test100() -> Reader[tuple[np.ndarray, int]]:
    return reader_creator(common.download(CIFAR100_URL, "cifar", CIFAR100_MD5), "test")


def fetch() -> None:
    train10()
    train100()
