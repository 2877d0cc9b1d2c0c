"""Turns a batch of samples into a feed."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError, FeedError
from oarlock.ir.defaults import default_main_program
from oarlock.ir.program import Program
from oarlock.ir.types import dtype_name as convert_dtype
from oarlock.ir.variable import Variable
from oarlock.paddle.batch import batch
from oarlock.paddle.fluid._places import CUDAPlace, Place
from oarlock.paddle.fluid.framework import cpu_places, cuda_places
from oarlock.runtime.lod_tensor import LoDTensor

Feed = dict[str, LoDTensor]


class DataFeeder:
    """Each sample has one field for each variable of `feed_list`, nested as deep as that variable's `lod_level`."""

    def __init__(self, feed_list: Iterable[Variable | str], place: Place, program: Program | None = None) -> None:
        block = (program or default_main_program()).global_block()
        self._variables = [block.var(each) if isinstance(each, str) else each for each in feed_list]
        for each in self._variables:
            if not isinstance(each, Variable):
                raise ArgumentTypeError(f"feed_list takes Variables or their names, but got {type(each).__name__}")
        self.feed_names = [variable.name for variable in self._variables]
        self.feed_shapes = [variable.shape for variable in self._variables]
        self.feed_dtypes = [variable.dtype for variable in self._variables]
        self.feed_lod_level = [variable.lod_level for variable in self._variables]
        self.place = place

    def feed(self, iterable: Iterable[Sequence[Any]]) -> Feed:
        samples = list(iterable)
        for position, sample in enumerate(samples):
            if not hasattr(sample, "__len__") or len(sample) != len(self._variables):
                came = f"has {len(sample)}" if hasattr(sample, "__len__") else f"is {sample!r}"
                raise FeedError(
                    f"each sample needs a field for each of {self.feed_names}, but sample {position} {came}"
                )
        return {
            variable.name: _column(variable, [sample[field] for sample in samples])
            for field, variable in enumerate(self._variables)
        }

    def feed_parallel(self, iterable: Iterable[Iterable[Any]], num_places: int | None = None) -> Iterator[Feed]:
        batches = list(iterable)
        if len(batches) != self._count(num_places):
            raise ArgumentError(f"there are {self._count(num_places)} places, but {len(batches)} batches")
        return map(self.feed, batches)

    def decorate_reader(
        self, reader: Callable[[], Any], multi_devices: bool, num_places: int | None = None, drop_last: bool = True
    ) -> Callable[[], Iterator[Any]]:
        """A reader of feeds, or with `multi_devices` of lists with a feed for each place."""

        def feeds() -> Iterator[Any]:
            if not multi_devices:
                return map(self.feed, reader())
            groups = batch(reader, self._count(num_places), drop_last)()
            return (list(self.feed_parallel(group, num_places)) for group in groups)

        return feeds

    def _count(self, num_places: int | None) -> int:
        return num_places or len(cuda_places() if isinstance(self.place, CUDAPlace) else cpu_places())


def _column(variable: Variable, items: list[Any]) -> LoDTensor:
    lengths = []
    try:
        for _ in range(variable.lod_level):
            lengths.append([len(item) for item in items])
            items = list(itertools.chain.from_iterable(items))
        array = np.array(items, dtype=convert_dtype(variable.dtype))
        if array.ndim != len(variable.shape) and variable.shape.count(-1) <= 1:
            array = array.reshape(variable.shape)
    except (TypeError, ValueError, OverflowError) as error:
        nested = f" with lod_level {variable.lod_level}" if variable.lod_level else ""
        raise FeedError(
            f"the samples do not fit '{variable.name}', which is {variable.spec}{nested}", str(error)
        ) from None
    tensor = LoDTensor(lengths)
    tensor.set(array)
    return tensor
