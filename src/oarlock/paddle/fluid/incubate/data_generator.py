"""The writing side of the MultiSlot text format, for the scripts that `set_pipe_command` runs."""

import itertools
import numbers
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from oarlock.errors import ArgumentError, UnsupportedError

__all__ = ["DataGenerator", "MultiSlotDataGenerator", "MultiSlotStringDataGenerator"]

Sample: TypeAlias = Iterable[tuple[str, Sequence[float | str]]]  # each slot's name and values
Samples: TypeAlias = Callable[[], Iterable[Sample]]


class DataGenerator:
    """The base class of data generators.

    A subclass defines `generate_sample(line)`, which returns a generator function of samples. A sample is [(slot,
    values), ...].
    """

    batch_size_ = 32

    def set_batch(self, batch_size: int) -> None:
        """Sets how many samples `generate_batch` is given at a time."""
        self.batch_size_ = batch_size

    def generate_sample(self, line: str | None) -> Samples:
        raise UnsupportedError(f"{type(self).__name__} must define generate_sample")

    def generate_batch(self, samples: list[Sample]) -> Samples:
        return lambda: samples

    def run_from_stdin(self) -> None:
        self._write(sys.stdin)

    def run_from_memory(self) -> None:
        self._write([None])

    def _write(self, lines: Iterable[str | None]) -> None:
        samples = (sample for line in lines for sample in self.generate_sample(line)() if sample is not None)
        while batch := list(itertools.islice(samples, self.batch_size_)):
            sys.stdout.writelines(map(self._gen_str, self.generate_batch(batch)()))

    def _gen_str(self, line: Sample) -> str:
        raise UnsupportedError("derive from MultiSlotDataGenerator or MultiSlotStringDataGenerator")


class MultiSlotStringDataGenerator(DataGenerator):
    """Writes samples whose values are already strings."""

    def _gen_str(self, line: Sample) -> str:
        return " ".join(str(word) for _, values in _slots(line) for word in (len(values), *values)) + "\n"


class MultiSlotDataGenerator(MultiSlotStringDataGenerator):
    """Writes samples whose values are numbers. Every sample must have the same slots."""

    _slot_names: list[str] | None = None

    def _gen_str(self, line: Sample) -> str:
        slots = _slots(line)
        names = [name for name, _ in slots]
        self._slot_names = self._slot_names or names
        if names != self._slot_names:
            raise ArgumentError(f"a sample has the slots {names}, but the first had {self._slot_names}")
        for name, values in slots:
            if not (len(values) and all(isinstance(value, (int, float, numbers.Real)) for value in values)):
                raise ArgumentError(f"the slot {name!r} needs one or more numbers, but got {values!r}")
        return super()._gen_str(slots)


def _slots(sample: Sample) -> list[tuple[str, Sequence[float | str]]]:
    """Checks a sample and returns it as a list. An iterator is accepted, since Python 2's `zip` returned a list."""
    slots: list[Any] = list(sample) if isinstance(sample, (list, tuple, Iterator)) else [None]
    if not all(isinstance(each, (list, tuple)) and len(each) == 2 and hasattr(each[1], "__len__") for each in slots):
        raise ArgumentError(f"a sample must be a list of (slot, list of values), but got {sample!r}")
    return slots
