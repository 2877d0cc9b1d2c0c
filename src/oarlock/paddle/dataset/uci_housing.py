"""Boston house prices. A sample is 13 scaled features and a price, both float64 arrays."""

import math
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from oarlock.errors import ArgumentError, FormatError
from oarlock.frontend.optional_libraries import optional_library
from oarlock.ir.aliases import PathLike, Reader
from oarlock.paddle.dataset import common
from oarlock.storage.archives import tar_members, text_lines
from oarlock.storage.folder import save_files

if TYPE_CHECKING:
    from oarlock.paddle.v2.parameters import Parameters

__all__ = ["test", "train"]

URL, MD5 = "http://paddlemodels.bj.bcebos.com/uci_housing/housing.data", "d4accdce7a25600298819f8e28e8d593"
URL_MODEL = "https://github.com/PaddlePaddle/book/raw/develop/01.fit_a_line/fit_a_line.tar"
MD5_MODEL = "52fc3da8ef3937822fcdd87ee05c0c9b"
FLUID_URL_MODEL = "https://github.com/PaddlePaddle/book/raw/develop/01.fit_a_line/fluid/fit_a_line.fluid.tar"
FLUID_MD5_MODEL = "6e6dd637ccd5993961f68bfbde46090b"

feature_names = ["CRIM", "ZN", "INDUS", "CHAS", "NOX", "RM", "AGE", "DIS", "RAD", "TAX", "PTRATIO", "B", "LSTAT"]

UCI_TRAIN_DATA: np.ndarray | None = None
UCI_TEST_DATA: np.ndarray | None = None


def _number(word: str, where: str) -> float:
    try:
        if math.isfinite(value := float(word)):
            return value
    except ValueError:
        pass
    advice = "The file should hold only numbers such as 0.25, with spaces or tabs between them."
    raise FormatError(f"{where}: {word[:40]!r} is not a number", advice)


def _read_table(path: PathLike, width: int) -> np.ndarray:
    """A row may run over several lines, as in the original file, but it ends where a line does."""
    rows: list[list[float]] = []
    row: list[float] = []
    for number, line in enumerate(text_lines(path), 1):
        if not row:
            start, on_first_line = number, len(line.split())
        row += [_number(word, f"{path}, line {number}") for word in line.split()]
        if len(row) > width:
            break
        if len(row) == width:
            rows.append(row)
            row = []
    if row:
        raise FormatError(f"{path}, line {start}: a row should have {width} numbers, but this has {on_first_line}")
    if not rows:
        raise FormatError(f"{path} holds no numbers")
    return np.array(rows)


def read_parts(filename: PathLike, feature_num: int = 14, ratio: float = 0.8) -> list[np.ndarray]:
    """The first rows, for training, and the rest. Features become (x - mean) / (max - min)."""
    table = _read_table(filename, feature_num)
    features = table[:, :-1]
    features[:] = (features - table.mean(axis=0)[:-1]) / np.ptp(features, axis=0)
    return np.split(table, [int(len(table) * ratio)])


def load_data(filename: PathLike, feature_num: int = 14, ratio: float = 0.8) -> None:
    """Loads this file as the data set."""
    global UCI_TRAIN_DATA, UCI_TEST_DATA
    UCI_TRAIN_DATA, UCI_TEST_DATA = read_parts(filename, feature_num, ratio)


def _tables() -> tuple[np.ndarray, np.ndarray]:
    """The training and test rows, loaded at first use. A program may replace either."""
    while UCI_TRAIN_DATA is None or UCI_TEST_DATA is None:
        load_data(common.download(URL, "uci_housing", MD5))
    return UCI_TRAIN_DATA, UCI_TEST_DATA


def train() -> Reader[tuple[np.ndarray, np.ndarray]]:
    _tables()
    return lambda: ((row[:-1], row[-1:]) for row in _tables()[0])


def test() -> Reader[tuple[np.ndarray, np.ndarray]]:
    _tables()
    return lambda: ((row[:-1], row[-1:]) for row in _tables()[1])


def predict_reader() -> tuple[np.ndarray]:
    """The features of the first test sample."""
    return (_tables()[1][0, :-1],)


def feature_range(maximums: np.ndarray, minimums: np.ndarray) -> None:
    """Draws each feature's range in image/ranges.png."""
    figure = optional_library("matplotlib.figure", "matplotlib", "feature_range").Figure(figsize=(10, 6))
    figure.add_subplot(title="feature scale").bar(feature_names, maximums - minimums, color="red")
    os.makedirs("image", exist_ok=True)
    figure.savefig("image/ranges.png", dpi=48)


def model() -> "Parameters":
    """The v2 Parameters of a trained model. v2 cached them in a folder with the archive's name."""
    from oarlock.paddle.v2.parameters import Parameters

    return Parameters.from_tar(common.download(URL_MODEL, "fit_a_line.tar", MD5_MODEL))


def fluid_model() -> str:
    """A new folder, in the cache, that holds a trained model."""

    def writer(content: bytes) -> Callable[[BinaryIO], int]:
        return lambda file: file.write(content)

    path = common.download(FLUID_URL_MODEL, "uci_housing", FLUID_MD5_MODEL, "fit_a_line.fluid.tar")
    writers = {name: writer(content) for name, content in tar_members(path, bool)}
    folder = tempfile.mkdtemp(prefix="fit_a_line.", dir=os.path.dirname(path))
    try:
        save_files(Path(folder), writers)
    except ArgumentError as error:
        os.rmdir(folder)
        raise FormatError(f"{path} cannot be unpacked: {error.args[0]}") from None
    return folder


def fetch() -> None:
    common.download(URL, "uci_housing", MD5)
