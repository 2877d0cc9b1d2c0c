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
from oarlock.runtime.children import ForkContext


class End:
    """Stands where a batch would, once there are no more. As a class, it is still itself after pickling."""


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


def _new_pools(work: Callable[[Any], Any], loader: Any) -> list[Any]:
    if "fork" not in multiprocessing.get_all_start_methods():
        raise UnsupportedError("num_workers needs fork, which this system lacks")
    count, base = loader.num_workers, np.random.randint(2**31)
    infos = [WorkerInfo(number, count, loader.dataset, base + number) for number in range(count)]
    return [futures.ProcessPoolExecutor(1, ForkContext(), _become, (info, work)) for info in infos]


def in_workers(work: Callable[[Any], Any], tasks: Iterable[Any], loader: Any) -> Iterator[Any]:
    """The results, in order. A worker whose `work` gives `End` has finished, and gets no more tasks."""
    pools, loader._idle_pools = loader._idle_pools or _new_pools(work, loader), []
    waiting, remaining, are_kept = collections.deque[Any](), iter(tasks), loader.persistent_workers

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
            if (result := pending.result()) is not End:
                assign(pool)
                yield result
    except BaseException as error:
        are_kept = are_kept and isinstance(error, GeneratorExit)
        if isinstance(error, futures.BrokenExecutor):
            raise RunError("a DataLoader's worker died", "Try num_workers=0 to see why.") from None
        raise
    finally:
        if are_kept and not loader._idle_pools:
            loader._idle_pools = pools
        else:
            _end(pools, at_once=bool(waiting))


def _end(pools: list[Any], at_once: bool) -> None:
    for pool in pools:
        # A worker that is busy, perhaps for ever, would hold up the exit.
        for process in pool._processes.values() if at_once else ():
            process.terminate()
        pool.shutdown(cancel_futures=True)
