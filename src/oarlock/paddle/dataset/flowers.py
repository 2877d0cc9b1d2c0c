"""Photographs of 102 kinds of flower. A sample is 3 * 224 * 224 float32 values, BGR minus their mean, and a label."""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from oarlock.errors import FormatError
from oarlock.frontend.readers.decorators import map_readers, xmap_readers
from oarlock.ir.aliases import PathLike, Reader
from oarlock.paddle.dataset import common, image
from oarlock.storage.archives import archive, tar_members

__all__ = ["test", "train", "valid"]

_SITE = "http://paddlemodels.bj.bcebos.com/flowers/"
DATA_URL, DATA_MD5 = f"{_SITE}102flowers.tgz", "52808999861908f626f3c1f4e79d11fa"
LABEL_URL, LABEL_MD5 = f"{_SITE}imagelabels.mat", "e0620be6f572b9609742df49c70aed4d"
SETID_URL, SETID_MD5 = f"{_SITE}setid.mat", "a5357ecc9cb78c4bef273ce3793fc85c"

# The makers' test set is the larger, so Paddle trains on that.
TRAIN_FLAG, TEST_FLAG, VALID_FLAG = "tstid", "trnid", "valid"
IMAGE_NAME = "jpg/image_{:05}.jpg"  # the images and their classes both count from 1

_Mapper = Callable[[tuple[bytes, int]], object]
_MEAN = [103.94, 116.78, 123.68]


def default_mapper(is_train: bool, sample: tuple[bytes, int]) -> tuple[np.ndarray, int]:
    encoded, label = sample
    return image.simple_transform(image.load_image_bytes(encoded), 256, 224, is_train, mean=_MEAN).ravel(), label


train_mapper, test_mapper = (functools.partial(default_mapper, is_train) for is_train in (True, False))


def read_row(path: PathLike, name: str) -> np.ndarray:
    """A row of integers from a MATLAB file."""
    from scipy.io import matlab

    with archive(path) as file:
        try:
            return matlab.loadmat(file)[name].ravel().astype(np.int64)
        except (KeyError, IndexError, OSError, ValueError, matlab.MatReadError):
            raise FormatError(f"{path} is not a MATLAB file with the numbers '{name}'") from None


def reader_creator(
    data_file: str,
    label_file: str,
    setid_file: str,
    dataset_name: str,
    mapper: _Mapper,
    buffered_size: int = 1024,
    use_xmap: bool = True,
    cycle: bool = False,
) -> Reader[object]:
    """Returns a reader that calls `mapper` on each JPEG file's bytes and label, in the archive's order."""
    from loky import cpu_count

    labels, numbers = read_row(label_file, "labels").tolist(), read_row(setid_file, dataset_name).tolist()
    label_of = {IMAGE_NAME.format(number): labels[number - 1] - 1 for number in numbers}

    def reader() -> Iterator[tuple[bytes, int]]:
        while True:
            name = None
            for name, encoded in tar_members(data_file, label_of.__contains__):
                yield encoded, label_of[name]
            if name is None:
                raise FormatError(f"{data_file} holds none of the images of '{dataset_name}'")
            if not cycle:
                return

    if use_xmap:
        return xmap_readers(mapper, reader, min(cpu_count(), 4), buffered_size, order=True)
    return map_readers(mapper, reader)


def _downloads() -> tuple[str, str, str]:
    return (
        common.download(DATA_URL, "flowers", DATA_MD5),
        common.download(LABEL_URL, "flowers", LABEL_MD5),
        common.download(SETID_URL, "flowers", SETID_MD5),
    )


def train(
    mapper: _Mapper = train_mapper, buffered_size: int = 1024, use_xmap: bool = True, cycle: bool = False
) -> Reader[object]:
    return reader_creator(*_downloads(), TRAIN_FLAG, mapper, buffered_size, use_xmap, cycle)


def test(
    mapper: _Mapper = test_mapper, buffered_size: int = 1024, use_xmap: bool = True, cycle: bool = False
) -> Reader[object]:
    return reader_creator(*_downloads(), TEST_FLAG, mapper, buffered_size, use_xmap, cycle)


def valid(mapper: _Mapper = test_mapper, buffered_size: int = 1024, use_xmap: bool = True) -> Reader[object]:
    return reader_creator(*_downloads(), VALID_FLAG, mapper, buffered_size, use_xmap)


def fetch() -> None:
    _downloads()
