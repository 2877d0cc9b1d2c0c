"""Pickles arrays so that every Paddle release can load them.

The standard pickler would name `numpy._core`, which NumPy 1.x lacks, and would hold several copies of each array.
"""

import pickle
import pickletools
import struct
from collections.abc import Callable, Mapping
from typing import BinaryIO

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError, warn
from oarlock.ir.types import DTYPE_NAMES
from oarlock.storage.pickle_reader import DEEPEST_NESTING, PickledObject
from oarlock.storage.tensor_file import require_savable

_CHUNK = 1 << 20
_LONGEST_TEXT = 2**31 - 1


_ARRAY_DTYPES = {*DTYPE_NAMES.values(), "uint16", "uint32", "uint64"}


def write_value(
    file: BinaryIO, value: object, convert: Callable[[object], object] = lambda value: value, any_object: bool = False
) -> None:
    """Arrays and plain values, in protocol 2. Each passes through `convert` just before it is written.

    With `any_object`, the standard pickler writes values of any other type, and there is a warning.
    """
    others: list[str] = []

    def leaf(value: object, kinds: tuple[type, ...]) -> bytes:
        try:
            return _plain(_as_builtin(value, kinds))
        except ArgumentTypeError:
            if not any_object or isinstance(value, np.ndarray):
                raise
        others.append(type(value).__name__)
        try:
            return _plain(value)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise ArgumentTypeError(f"cannot save a {others[-1]}: {error}") from None

    def write(value: object, depth: int) -> None:
        if depth > DEEPEST_NESTING:
            raise ArgumentError(f"cannot save what is nested more than {DEEPEST_NESTING} deep")
        value = convert(value)
        if isinstance(value, np.ndarray) and value.dtype.name in _ARRAY_DTYPES:
            require_savable(value)
            _write_array(file, np.asarray(value, value.dtype.newbyteorder("<"), order="C"))
        elif isinstance(value, Mapping):
            file.write(pickle.EMPTY_DICT)
            for key, item in value.items():
                file.write(leaf(key, (str, bytes, bool, int)))
                write(item, depth + 1)
                file.write(pickle.SETITEM)
        elif isinstance(value, (list, tuple)):
            file.write(pickle.MARK)
            for item in value:
                write(item, depth + 1)
            file.write(pickle.LIST if isinstance(value, list) else pickle.TUPLE)
        elif isinstance(value, PickledObject):
            file.write(_global(value.module, value.name) + pickle.EMPTY_TUPLE + pickle.NEWOBJ)
            write(value.state, depth + 1)
            file.write(pickle.BUILD)
        else:
            file.write(pickle.NONE if value is None else leaf(value, (bool, int, float, str, bytes)))

    file.write(pickle.PROTO + b"\x02")
    write(value, 0)
    file.write(pickle.STOP)
    if others:
        warn(f"the file holds a {others[0]}, so only pickle.load will read it: paddle.load runs no code from a file")


def _as_builtin(value: object, kinds: tuple[type, ...]) -> object:
    """Converts to the first of these types that it is an instance of, or the pickle would name its subclass."""
    value = value.item() if isinstance(value, np.generic) else value
    for kind in kinds:
        if isinstance(value, kind):
            return kind(value)
    what = f"an array of {value.dtype}" if isinstance(value, np.ndarray) else f"a {type(value).__name__}"
    raise ArgumentTypeError(
        f"cannot save {what}",
        "A file holds only real numbers and arrays of them, strings, lists, and dicts whose keys are strings or ints.",
    )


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
