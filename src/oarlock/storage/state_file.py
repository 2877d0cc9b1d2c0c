"""`.pdparams` and `.pdopt` files, in any release's form, as a mapping from names to arrays."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from oarlock.ir.types import Shape
from oarlock.storage import pickle_reader, tensor_file
from oarlock.storage.pickle_reader import PickledArray
from oarlock.storage.source import Source

_PIECES = "UnpackBigParamInfor@@"
MOST_SHARING = 64  # how many times over the names of one file may share its arrays


class Entry(NamedTuple):
    """An array that can be read for as long as its source is open."""

    shape: Shape
    dtype: np.dtype
    read: Callable[[], np.ndarray]


def is_state(source: Source) -> bool:
    return tensor_file.is_dygraph_binary(source) or pickle_reader.is_pickle(source)


def entries(source: Source) -> dict[str, Entry]:
    """The arrays of the file. What else it holds, such as a dygraph file's table of names, is left out."""
    if tensor_file.is_dygraph_binary(source):
        return {name: from_record(source, record) for name, record in tensor_file.dygraph_records(source).items()}
    state = pickle_reader.unpickle(source)
    if not isinstance(state, dict):
        raise source.error("is a pickle, but not of a dict of weights")
    found = {}
    for key, value in state.items():
        array = value[1] if isinstance(value, (list, tuple)) and len(value) == 2 else value  # 2.x: (name, array)
        if isinstance(key, str) and isinstance(array, PickledArray):
            found[key] = Entry(array.shape, array.dtype.newbyteorder("="), functools.partial(array.read, source))
    try:
        for key, pieces in state.get(_PIECES, {}).items():
            found[key] = _joined(tuple(pieces["OriginShape"]), [found.pop(name) for name in pieces["slices"]])
    except (AttributeError, LookupError, TypeError, ValueError):
        raise source.error("is damaged: the pieces of a large array do not add up") from None
    if sum(math.prod(each.shape) * each.dtype.itemsize for each in found.values()) > MOST_SHARING * source.size:
        raise source.error("would unfold into far more than its own size")
    return found


def from_record(source: Source, record: tensor_file.Record) -> Entry:
    return Entry(record.spec.shape, tensor_file.element_type(record.spec.dtype), lambda: record.read(source).array)


def _joined(shape: Any, pieces: list[Entry]) -> Entry:
    """2.x splits an array of over 1 GB."""
    sizes = [math.prod(piece.shape) for piece in pieces]
    if not all(type(size) is int and size > 0 for size in shape) or sum(sizes) != math.prod(shape):
        raise ValueError
    if len(shape) > tensor_file.MOST_AXES:
        raise ValueError

    def read() -> np.ndarray:
        whole = np.empty(sum(sizes), pieces[0].dtype)
        for piece, part in zip(pieces, np.split(whole, np.cumsum(sizes[:-1], dtype=int))):
            part[:] = piece.read().reshape(-1)
        return whole.reshape(shape)

    return Entry(shape, pieces[0].dtype, read)
