"""The loader of a dataset."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np

from oarlock.eager import watch
from oarlock.errors import ArgumentError, ArgumentTypeError, FeedError, warn
from oarlock.frontend.loaders import collate
from oarlock.frontend.loaders.datasets import IterableDataset
from oarlock.frontend.loaders.samplers import BatchSampler, SizedIterable, batches_of, checked_size
from oarlock.frontend.loaders.workers import End, can_fork, get_worker_info, in_workers
from oarlock.frontend.mode import dygraph_tracer
from oarlock.frontend.places import CPUPlace, Places, as_places
from oarlock.frontend.readers.prefetch import call_user_code
from oarlock.ir.dialect import dialect
from oarlock.ir.variable import Variable
from oarlock.runtime.lod_tensor import LoDTensor

_epoch_numbers = itertools.count()


class NoLengthError(ArgumentTypeError, ValueError):
    """`list` expects a TypeError from `len`, and Paddle's users a ValueError."""


class SampleLoader:
    """Loads batches from a dataset.

    In dygraph mode it yields tensors. Otherwise it yields a feed for each place, or with `return_list` a list.
    """

    prefetch_factor = 2
    persistent_workers = False
    _idle_pools: Sequence[Executor] = ()  # persistent workers wait here between epochs
    _keeps_structure = False  # whether a batch keeps a sample's dicts and nesting, as in 2.x

    def __init__(
        self,
        dataset: Any,
        feed_list: Sequence[Variable] | None = None,
        places: Places | str | None = None,
        return_list: bool = False,
        batch_sampler: SizedIterable[Sequence[int]] | None = None,
        batch_size: int | None = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        collate_fn: Callable[..., object] | None = None,
        num_workers: int = 0,
        use_buffer_reader: bool = True,
        use_shared_memory: bool = True,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
    ) -> None:
        self._tracer, self._is_iterable = dygraph_tracer(), isinstance(dataset, IterableDataset)
        if not hasattr(dataset, "__getitem__"):
            raise ArgumentTypeError(
                f"DataLoader takes a Dataset, but got {type(dataset).__name__}",
                "For a reader, use DataLoader.from_generator.",
            )
        if not (self._tracer or return_list or feed_list):
            raise ArgumentError("outside dygraph mode, DataLoader needs feed_list or return_list=True")
        if batch_sampler is not None and (batch_size != 1 or shuffle or drop_last):
            raise ArgumentError("batch_sampler takes the place of batch_size, shuffle and drop_last")
        if self._is_iterable and (shuffle or batch_sampler is not None):
            raise ArgumentError("an IterableDataset has its own order, so it takes neither shuffle nor batch_sampler")
        if num_workers < 0 or timeout < 0:
            raise ArgumentError("num_workers and timeout must not be negative")
        if num_workers and not can_fork():
            warn("num_workers needs fork, which this system lacks, so the batches are made in this process")
            num_workers = 0
        self.batch_size = None if batch_size is None else checked_size(batch_size)
        if batch_sampler is None and batch_size is not None and not self._is_iterable:
            batch_sampler = BatchSampler(dataset, None, shuffle, batch_size, drop_last)
        self.dataset, self.batch_sampler, self.drop_last, self.collate_fn = (
            dataset,
            batch_sampler,
            drop_last,
            collate_fn,
        )
        self.feed_list, self.return_list = feed_list, return_list
        # Only their number matters, so a place that is given by name need not exist.
        listed = places if isinstance(places, Sequence) and not isinstance(places, str) else [places]
        self.places = as_places([CPUPlace() if each is None or isinstance(each, str) else each for each in listed])
        self.num_workers, self.timeout, self.worker_init_fn = num_workers, timeout, worker_init_fn

    def __len__(self) -> int:
        if self._is_iterable:
            raise NoLengthError("a loader of an IterableDataset has no length")
        return len(self.dataset if self.batch_sampler is None else self.batch_sampler)

    def __call__(self) -> "Epoch":
        return iter(self)

    def __iter__(self) -> "Epoch":
        tasks: Iterator[object]
        if self._is_iterable:
            tasks = itertools.repeat(next(_epoch_numbers))
        else:
            tasks = call_user_code(iter, range(len(self.dataset)) if self.batch_sampler is None else self.batch_sampler)
        fetch = _Fetcher(self)
        if self.num_workers:
            batches = in_workers(fetch, tasks, self)
        else:
            batches = itertools.takewhile(lambda batch: batch is not End, map(fetch, tasks))
        return Epoch(self, batches)

    def _deliver(self, batches: list[object]) -> object:
        if self._tracer:
            watch.interrupt("reads a loader")
            shaped = np.asarray if dialect().has_zero_dim else np.atleast_1d
            return collate.map_arrays(batches[0], lambda array: self._tracer.tensor(shaped(array)))
        batches = [collate.map_arrays(batch, _lod_tensor) for batch in batches]
        if self.return_list:
            return batches[0] if self._keeps_structure and len(self.places) == 1 else batches
        names = [variable.name for variable in self.feed_list or ()]
        fields = list(map(_tensors_in, batches))
        if len(fields[0]) != len(names):
            raise FeedError(f"feed_list has {len(names)} variables, but a batch has {len(fields[0])} fields")
        return [dict(zip(names, each)) for each in fields]


class _Fetcher:
    """Makes one batch for each task.

    A task is a list of indices. For an iterable dataset it is the epoch's number: the result is the next batch of that
    epoch, or `End` after the last.
    """

    def __init__(self, loader: SampleLoader) -> None:
        self._loader, self._started, self._epoch = loader, False, None

    def __call__(self, task: object) -> object:
        return call_user_code(self._fetch, task)

    def _fetch(self, task: Any) -> object:
        loader = self._loader
        if not self._started and loader.num_workers and loader.worker_init_fn:
            loader.worker_init_fn(get_worker_info().id)  # type: ignore[union-attr]
        self._started = True
        samples: Any
        if loader._is_iterable:
            if task != self._epoch:
                size, self._epoch = loader.batch_size, task
                self._source = batches_of(loader.dataset, size, loader.drop_last) if size else iter(loader.dataset)
            if (samples := next(self._source, End)) is End:
                return End
        else:
            samples = loader.dataset[task] if loader.batch_size is None else [loader.dataset[at] for at in task]
        default = collate.default_collate_fn if loader._keeps_structure else collate.stack_fields
        if function := loader.collate_fn or (default if loader.batch_size else None):
            samples = function(samples)
        if samples is None:
            raise FeedError(f"the {'collate_fn' if function else 'dataset'} gave None in place of a batch")
        return collate.map_arrays(samples if loader._keeps_structure else list(map(np.asarray, samples)), np.asarray)


class Epoch:
    """One pass over a loader."""

    def __init__(self, loader: SampleLoader, batches: Iterator[object]) -> None:
        self._loader, self._steps = loader, batches_of(batches, 1 if loader._tracer else len(loader.places), True)
        self._dataset, self._batch_sampler = loader.dataset, loader.batch_sampler  # PaddleNLP reads these

    def __iter__(self) -> "Epoch":
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        return self._loader._deliver(next(self._steps))

    next = __next__


def _lod_tensor(array: np.ndarray) -> LoDTensor:
    tensor = LoDTensor()
    tensor.set(array, CPUPlace())
    return tensor


def _tensors_in(value: object) -> list[LoDTensor]:
    items = value.values() if isinstance(value, Mapping) else value if isinstance(value, list) else ()
    return [value] if isinstance(value, LoDTensor) else [each for item in items for each in _tensors_in(item)]
