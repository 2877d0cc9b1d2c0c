"""Turns a list of samples into feeds."""

import itertools
import math
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.errors import ArgumentTypeError, FeedError
from oarlock.paddle.v2.data_type import DataType, InputType
from oarlock.runtime.lod_tensor import LoDTensor, borrowing

__all__ = ["DataFeeder"]

VALUES = "@values"  # a sparse layer is fed its columns as NAME, and its values as NAME@values

Sample = Sequence[object] | np.ndarray  # an item for each column
Feeding = Mapping[str, int] | Sequence[str] | None


class DataFeeder:
    """Converts a list of samples to the feeds of the data layers.

    `feeding` says which column of a sample goes to each data layer. By default they go in order.

    Differs: `convert` gives a dict of LoDTensors, which `fluid.Executor.run` takes.
    """

    def __init__(self, data_types: Sequence[tuple[str, InputType]], feeding: Feeding = None) -> None:
        self.types = dict(data_types)
        self.input_names = list(self.types)
        if not isinstance(feeding, (Mapping, list, tuple, type(None))):
            raise ArgumentTypeError(f"feeding must be a dict or a list of names, but got {type(feeding).__name__}")
        order = self.input_names if feeding is None else feeding
        self.feeding = order if isinstance(order, Mapping) else {name: column for column, name in enumerate(order)}
        if missing := [name for name in self.types if name not in self.feeding]:
            raise FeedError(f"feeding gives no column to the data layer '{missing[0]}'; it has {list(self.feeding)}")

    def __len__(self) -> int:
        return len(self.types)

    def convert(self, dat: Sequence[Sample], argument: None = None) -> dict[str, LoDTensor]:
        if not len(dat):
            raise FeedError("the batch has no samples")
        feeds: dict[str, LoDTensor] = {}
        for name, kind in self.types.items():
            column = self.feeding[name]
            try:
                tensors = _tensors(kind, [sample[column] for sample in dat])
            except (LookupError, OverflowError, TypeError, ValueError) as error:
                raise _feed_error(name, kind, column, dat, error) from None
            feeds.update(zip((name, name + VALUES), tensors))
        return feeds

    __call__ = convert


def _feed_error(name: str, kind: InputType, column: int, samples: Sequence[Sample], error: Exception) -> FeedError:
    """Finds the sample that caused `error` by converting them one at a time, and returns an error that names it."""
    for position, sample in enumerate(samples):
        try:
            item = sample[column]
        except (LookupError, TypeError):
            cause = f"sample {position} of the batch has no column {column} for the data layer '{name}'"
            return FeedError(cause, f"It is {reprlib.repr(sample)}. Each must be a tuple, even of one column.")
        try:
            _tensors(kind, [item])
        except (OverflowError, TypeError, ValueError) as own:
            cause = f"sample {position} of the batch does not fit the data layer '{name}', which is {kind}: {own}"
            return FeedError(cause, f"Its column {column} is {reprlib.repr(item)}")
    return FeedError(f"the samples for the data layer '{name}', which is {kind}, differ in shape", str(error)[:200])


def _tensors(kind: InputType, items: Sequence[Any]) -> list[LoDTensor]:
    lod = []
    is_sparse = kind.type in (DataType.SparseNonValue, DataType.SparseValue)
    for _ in range(kind.seq_type + is_sparse):
        try:
            lod.append((0, *itertools.accumulate(map(len, items))))
        except TypeError:
            raise ValueError("expected a list, but got one value") from None
        items = _joined(items)

    if kind.type == DataType.Dense:
        arrays = [_dense(items, kind)]
    elif kind.type == DataType.SparseValue:
        if any(not hasattr(each, "__len__") or len(each) != 2 for each in items):
            raise ValueError("expected pairs of a column and a value")
        pairs = np.array(items, np.float64).reshape(-1, 2)
        arrays = [_ids(pairs[:, 0], 0, kind.dim), pairs[:, 1:].astype(np.float32)]
    elif is_sparse:
        arrays = [_ids(items, 0, kind.dim)]
    else:
        # -1 stands for no id. A size of 1 gives no range: programs use it for a label of 0 or 1, and for a length.
        arrays = [_ids(items, -1, kind.dim if kind.dim > 1 else 2**31)]
    return [borrowing(array, tuple(lod)) for array in arrays]


def _joined(lists: Sequence[Any]) -> Any:
    if len(lists) and all(isinstance(each, np.ndarray) and each.size for each in lists):
        return np.concatenate(lists)
    return list(itertools.chain.from_iterable(lists))


def _dense(items: Sequence[object], kind: InputType) -> np.ndarray:
    """Stacks dense samples. One with two or three axes is an image, and may differ from the declared size."""
    array = np.array(items, np.float32)
    if array.ndim > 2 and not kind.seq_type:
        return array.reshape(len(array), -1, *array.shape[-2:])
    if len(array) and (count := math.prod(array.shape[1:])) != kind.dim:
        raise ValueError(f"expected {kind.dim} numbers, but got {count}")
    return array.reshape(-1, kind.dim)


def _ids(items: Sequence[object] | np.ndarray, lowest: int, end: int) -> np.ndarray:
    array = np.asarray(items)
    if array.size != len(items) or array.dtype.kind not in "biuf":
        raise ValueError("expected an integer")
    ids = array.astype(np.int64).reshape(-1, 1)
    if array.dtype.kind == "f" and (ids.ravel() != array.ravel()).any():
        raise ValueError("expected an integer, but got a fraction")
    if ids.size and (ids.min() < lowest or ids.max() >= end):
        raise ValueError(f"{ids[(ids < lowest) | (ids >= end)][0]} is outside 0 to {end - 1}")
    return ids
