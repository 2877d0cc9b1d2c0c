"""Pickles arrays so that every Paddle release can load them.

The standard pickler would name `numpy._core`, which NumPy 1.x lacks, and would hold several copies of each array.
"""

import pickle
import pickletools
import struct
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np

_CHUNK = 1 << 20
_LONGEST_TEXT = 2**31 - 1


def write_arrays(file: BinaryIO, arrays: Iterable[tuple[str, np.ndarray]]) -> None:
    """A dict, in protocol 2."""
    file.write(pickle.PROTO + b"\x02" + pickle.EMPTY_DICT)
    for name, array in arrays:
        file.write(_plain(name))
        _write_array(file, np.asarray(array, array.dtype.newbyteorder("<"), order="C"))
        file.write(pickle.SETITEM)
    file.write(pickle.STOP)


def _plain(value: object) -> bytes:
    """The opcodes that push a value, without the protocol mark and the stop."""
    return pickletools.optimize(pickle.dumps(value, 2))[2:-1]


def _global(module: str, name: str) -> bytes:
    return pickle.GLOBAL + f"{module}\n{name}\n".encode()


def _write_array(file: BinaryIO, array: np.ndarray) -> None:
    file.write(_global("numpy.core.multiarray", "_reconstruct") + _global("numpy", "ndarray") + _plain((0,)))
    file.write(_plain("b") + pickle.TUPLE3 + pickle.REDUCE)
    file.write(pickle.MARK + _plain(1) + _plain(array.shape) + _plain(array.dtype) + _plain(False))
    _write_bytes(file, array.reshape(-1).view(np.uint8))
    file.write(pickle.TUPLE + pickle.BUILD)


def _write_bytes(file: BinaryIO, data: np.ndarray) -> None:
    chunks = [data[start : start + _CHUNK] for start in range(0, len(data), _CHUNK)]
    length = len(data) + sum(np.count_nonzero(chunk > 127) for chunk in chunks)
    if length > _LONGEST_TEXT:  # Python 3.4 and later read this opcode under any protocol
        file.write(pickle.BINBYTES8 + struct.pack("<Q", len(data)))
        file.write(data.data)
        return
    file.write(_global("_codecs", "encode") + pickle.BINUNICODE + struct.pack("<I", length))
    for chunk in chunks:
        file.write(str(chunk.data, "latin1").encode())
    file.write(_plain("latin1") + pickle.TUPLE2 + pickle.REDUCE)
