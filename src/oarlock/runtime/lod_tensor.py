"""The tensor that users hold: values, with the offsets (LoD) that divide its rows into sequences."""

import itertools
import threading
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np
from torch import Tensor

from oarlock.errors import ArgumentError, ArgumentTypeError, RunError
from oarlock.ir.types import LoD, VarType
from oarlock.kernels.tensors import borrow, spec_of, to_numpy

_watching = threading.Lock()


class Cell:
    """Holds a tensor and its LoD."""

    shared = False  # whether a run may change the tensor in place
    _watchers: "weakref.WeakSet[Any] | None" = None

    def __init__(self, value: Tensor | None = None, lod: LoD = ()) -> None:
        self.value = value
        self.lod = lod

    def store(self, value: Tensor, lod: LoD) -> None:
        """Every change of value comes through here, an update in place too, so that nothing derived outlives it."""
        self.value, self.lod = value, lod
        if self._watchers is not None:
            with _watching:
                watchers, self._watchers = self._watchers, None
            for watcher in list(watchers or ()):
                watcher.expire()

    def watch(self, watcher: Any) -> None:
        """Calls `watcher.expire()` at the next change, if the watcher is still alive."""
        with _watching:
            self._watchers = self._watchers or weakref.WeakSet()
            self._watchers.add(watcher)


def describes(lod: LoD, rows: int) -> bool:
    """Whether each level starts at 0, never falls, and ends at the length of the level below it."""
    lengths = [len(level) - 1 for level in lod[1:]] + [rows]
    return all(
        level[:1] == (0,) and level[-1] == length and all(a <= b for a, b in itertools.pairwise(level))
        for level, length in zip(lod, lengths)
    )


class LoDTensor:
    """`numpy.array(tensor)` gives a copy of its values."""

    def __init__(self, source: Cell | Iterable[Iterable[int]] | None = None) -> None:
        self.cell = source if isinstance(source, Cell) else Cell()
        if source is not None and not isinstance(source, Cell):
            self.set_recursive_sequence_lengths(source)

    def set(self, array: Any, place: Any = None, zero_copy: bool = False) -> None:
        """Takes a copy of the array. An executor moves it to its own device when it needs it."""
        try:
            self.cell.store(borrow(np.array(array, order="C")), self.cell.lod)
        except (TypeError, ValueError) as error:
            raise ArgumentTypeError(f"cannot make a tensor of this {type(array).__name__}: {error}") from None

    def value(self) -> Tensor:
        if self.cell.value is None:
            raise RunError("this tensor has no value yet", "Run the startup program, or call its set method.")
        return self.cell.value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        array = to_numpy(self.value())
        return array if dtype is None else array.astype(dtype, copy=False)

    def _is_initialized(self) -> bool:
        return self.cell.value is not None

    def shape(self) -> list[int]:
        return [] if self.cell.value is None else list(self.cell.value.shape)

    def _dtype(self) -> VarType:
        return spec_of(self.value()).dtype

    def lod(self) -> list[list[int]]:
        return [list(level) for level in self.cell.lod]

    def set_lod(self, lod: Iterable[Iterable[int]]) -> None:
        offsets = tuple(tuple(map(int, level)) for level in lod)
        if offsets and not (offsets[-1] and describes(offsets, offsets[-1][-1])):
            raise ArgumentError(
                f"{[list(level) for level in offsets]} are not valid offsets",
                "Each level starts at 0, never falls, and ends at the number of sequences in the next.",
            )
        self.cell.lod = offsets

    def recursive_sequence_lengths(self) -> list[list[int]]:
        return [[end - start for start, end in itertools.pairwise(level)] for level in self.cell.lod]

    def set_recursive_sequence_lengths(self, lengths: Iterable[Iterable[int]]) -> None:
        self.set_lod([itertools.accumulate(level, initial=0) for level in lengths])

    def has_valid_recursive_sequence_lengths(self) -> bool:
        return describes(self.cell.lod, len(self.value()))

    def __repr__(self) -> str:
        if self.cell.value is None:
            return "LoDTensor()"
        return f"LoDTensor({np.array(self)!r}" + (f", lod={self.lod()})" if self.cell.lod else ")")
