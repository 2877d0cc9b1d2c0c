"""Processes that make batches, and hand them over in turn."""

import collections
import itertools
import multiprocessing
import random
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from typing import Any, NamedTuple

import numpy as np

from oarlock.errors import RunError, UnsupportedError
from oarlock.kernels.process import seed_generators


class WorkerInfo(NamedTuple):
    id: int
    num_workers: int
    dataset: Any
    seed: int


_info: WorkerInfo | None = None
_work: Callable[[Any], Any]


def get_worker_info() -> WorkerInfo | None:
    """None outside a DataLoader's worker."""
    return _info


def _become(info: WorkerInfo, work: Callable[[Any], Any]) -> None:
    global _info, _work
    _info, _work = info, work
    for seed in (random.seed, np.random.seed, seed_generators):  # or every worker would draw the same numbers
        seed(info.seed)


def _do(task: Any) -> Any:
    return _work(task)


def in_workers(work: Callable[[Any], Any], tasks: Iterable[Any], loader: Any) -> Iterator[Any]:
    """The results, in order. A worker whose `work` gives None has finished, and gets no more tasks."""
    if "fork" not in multiprocessing.get_all_start_methods():
        raise UnsupportedError("num_workers needs fork, which this system lacks")
    count, base, context = loader.num_workers, np.random.randint(2**31), multiprocessing.get_context("fork")
    infos = [WorkerInfo(number, count, loader.dataset, base + number) for number in range(count)]
    pools = [futures.ProcessPoolExecutor(1, context, _become, (info, work)) for info in infos]
    waiting, remaining = collections.deque[Any](), iter(tasks)

    def assign(pool: futures.Executor) -> None:
        waiting.extend((pool, pool.submit(_do, task)) for task in itertools.islice(remaining, 1))

    try:
        for pool in pools * loader.prefetch_factor:
            assign(pool)
        while waiting:
            pool, pending = waiting[0]
            if not futures.wait([pending], loader.timeout or None).done:
                raise RunError(f"a DataLoader's worker made no batch in {loader.timeout} seconds")
            waiting.popleft()
            if (result := pending.result()) is not None:
                assign(pool)
                yield result
    except futures.BrokenExecutor:
        raise RunError("a DataLoader's worker died", "Try num_workers=0 to see why.") from None
    finally:
        for pool in pools:
            # A worker that is busy, perhaps for ever, would hold up the exit.
            for process in pool._processes.values() if waiting else ():
                process.terminate()
            pool.shutdown(cancel_futures=True)
