"""Readers of arrays and files."""

from collections.abc import Iterator
from typing import NoReturn

import numpy as np

from oarlock.errors import UnsupportedError
from oarlock.ir.aliases import PathLike, Reader

__all__ = ["cloud_reader", "np_array", "recordio", "text_file"]


def np_array(x: np.ndarray) -> Reader[object]:
    """Makes a reader of the array's rows."""
    return lambda: iter(x if x.ndim else [x])


def text_file(path: PathLike) -> Reader[str]:
    """Makes a reader of the file's lines, without their newlines."""

    def lines() -> Iterator[str]:
        with open(path, encoding="utf-8", errors="surrogateescape", newline="\n") as file:
            yield from (line.removesuffix("\n") for line in file)

    return lines


def recordio(paths: object, buf_size: int = 100) -> NoReturn:
    """Raises: Always."""
    raise UnsupportedError("RecordIO files hold pickles, which could run any code; read the data set itself instead")


def cloud_reader(paths: object, etcd_endpoints: object, timeout_sec: int = 5, buf_size: int = 64) -> NoReturn:
    """Raises: Always."""
    raise UnsupportedError("there is no master server to hand out records; read local files instead")
