"""2.x's order of the loader's arguments, and its form of a batch."""

from collections.abc import Callable, Sequence

from oarlock.frontend.loaders import data_loader
from oarlock.frontend.loaders.datasets import Indexable
from oarlock.frontend.loaders.samplers import SizedIterable
from oarlock.frontend.places import Places
from oarlock.ir.variable import Variable


class DataLoader(data_loader.DataLoader):
    """Loads batches from a dataset. A batch is nested as a sample is; with `batch_size=None`, it is one sample."""

    _keeps_structure = True

    def __init__(
        self,
        dataset: Indexable[object],
        feed_list: Sequence[Variable] | None = None,
        places: Places | str | None = None,
        return_list: bool = True,
        batch_sampler: SizedIterable[Sequence[int]] | None = None,
        batch_size: int | None = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        collate_fn: Callable[..., object] | None = None,
        num_workers: int = 0,
        use_buffer_reader: bool = True,
        prefetch_factor: int = 2,
        use_shared_memory: bool = True,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        persistent_workers: bool = False,
    ) -> None:
        batching = batch_sampler, batch_size, shuffle, drop_last, collate_fn
        super().__init__(
            dataset,
            feed_list,
            places,
            return_list,
            *batching,
            num_workers,
            timeout=timeout,
            worker_init_fn=worker_init_fn,
        )
        self.use_buffer_reader, self.use_shared_memory = use_buffer_reader, use_shared_memory and num_workers > 0
        self.auto_collate_batch = batch_size is not None
        self.prefetch_factor, self.persistent_workers = max(prefetch_factor, 1), persistent_workers
