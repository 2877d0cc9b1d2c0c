"""`.pdparams` and `.pdopt` files, in any release's form, as a mapping from names to arrays."""

import argparse
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from oarlock.ir.types import Shape
from oarlock.storage import pickle_reader, tensor_file
from oarlock.storage.pickle_reader import PickledArray, PickledObject
from oarlock.storage.source import Source

NAME_TABLE = "StructuredToParameterName@@"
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
    return {
        name: value for name, value in _contents(source).items() if isinstance(name, str) and isinstance(value, Entry)
    }


def read_all(source: Source) -> dict[Any, Any]:
    def read(value: object) -> object:
        if isinstance(value, Entry):
            return value.read()
        return mapped(read, value)

    return {key: read(value) for key, value in _contents(source).items()}


def read_object(source: Source) -> object:
    """Whatever `paddle.save` pickled, which need not be a dict. A tensor may be the pair of its name and its array."""
    if tensor_file.is_dygraph_binary(source):
        return read_all(source)
    if not pickle_reader.is_pickle(source):
        raise source.error("is not a file that paddle.save writes")
    value, end, total = pickle_reader.unpickle(source), source.file.tell(), 0

    def read(item: object) -> object:
        nonlocal total
        if not isinstance(item, PickledArray):
            return mapped(read, item)
        if (total := total + item.nbytes) > MOST_SHARING * source.size:
            raise source.error("would unfold into far more than its own size")
        return item.read(source) if item.shape else item.read(source)[()]

    source.file.seek(0)
    value = read_all(source) if isinstance(value, dict) and _PIECES in value else read(value)
    source.file.seek(end)
    return value


def mapped(function: Callable[[object], object], value: object) -> object:
    """Applies the function to each item of a dict, list, tuple or namespace. Anything else is returned as it is."""
    if isinstance(value, (argparse.Namespace, PickledObject)):
        items = vars(value) if isinstance(value, argparse.Namespace) else value.state or {}
        vars(namespace := argparse.Namespace()).update((key, function(item)) for key, item in items.items())
        return namespace
    if isinstance(value, dict):
        return {key: function(item) for key, item in value.items()}
    return type(value)(map(function, value)) if isinstance(value, (list, tuple)) else value


def _contents(source: Source) -> dict[object, object]:
    """What the file holds, with an Entry for each array."""
    if tensor_file.is_dygraph_binary(source):
        return {name: _from_record(source, record) for name, record in tensor_file.dygraph_records(source).items()}
    sizes, unpickled = [], pickle_reader.unpickle(source)
    has_pairs = isinstance(unpickled, dict) and NAME_TABLE not in unpickled

    def wrap(value: object) -> object:
        if has_pairs and isinstance(value, tuple) and [type(item) for item in value] == [str, PickledArray]:
            value = value[1]  # 2.x saves a tensor as (name, array)
        if not isinstance(value, PickledArray):
            return mapped(wrap, value)
        sizes.append(value.nbytes)
        return Entry(value.shape, value.dtype.newbyteorder("="), functools.partial(value.read, source))

    state = wrap(unpickled)
    if not isinstance(state, dict):
        raise source.error("is a pickle, but not of a dict of weights")
    if sum(sizes) > MOST_SHARING * source.size:
        raise source.error("would unfold into far more than its own size")
    try:
        for key, pieces in state.pop(_PIECES, {}).items():
            state[key] = _joined(tuple(pieces["OriginShape"]), [state.pop(name) for name in pieces["slices"]])
    except (AttributeError, LookupError, TypeError, ValueError):
        raise source.error("is damaged: the pieces of a large array do not add up") from None
    return state


def _from_record(source: Source, record: tensor_file.Record) -> Entry:
    return Entry(record.spec.shape, tensor_file.element_type(record.spec.dtype), lambda: record.read(source).array)


def _joined(shape: Shape, pieces: list[Entry]) -> Entry:
    """Joins the pieces into which Paddle 2 splits an array of over 1 GB."""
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
