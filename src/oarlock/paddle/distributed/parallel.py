"""Starting workers, and each worker's place in its job."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from oarlock.distributed import collectives, job
from oarlock.distributed.group import Group, whole_job
from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.frontend.dygraph.parallel import ParallelEnv, checked_group, prepare_context
from oarlock.frontend.dygraph.parallel import sync_params_buffers as sync_params_buffers
from oarlock.frontend.places import get_cuda_device_count
from oarlock.paddle.framework import DataParallel as DataParallel

if TYPE_CHECKING:
    from oarlock.distributed.spawning import Workers

__all__ = [
    "ParallelEnv", "get_rank", "get_world_size", "gloo_barrier", "gloo_init_parallel_env", "gloo_release",
    "init_parallel_env", "spawn",
]  # fmt: skip

_SPAWN_OPTIONS = ("start_method", "gpus", "selected_devices", "ips", "backend", "started_port", "print_config")


class _ParallelHelper:
    is_initialized = False  # by `init_parallel_env`, in a job of several workers

    def _is_parallel_ctx_initialized(self) -> bool:
        return self.is_initialized


parallel_helper = _ParallelHelper()


def init_parallel_env() -> Group | None:
    """Connects to the other workers, and returns the group of all. A lone worker gets None."""
    parallel_helper.is_initialized = prepare_context().nranks > 1
    return whole_job() if parallel_helper.is_initialized else None


def get_rank(group: Group | None = None) -> int:
    return job.current().rank if group is None else checked_group(group).rank


def get_world_size(group: Group | None = None) -> int:
    return checked_group(group).nranks


def spawn(
    func: Callable[..., object],
    args: Sequence[object] = (),
    nprocs: int = -1,
    join: bool = True,
    daemon: bool = False,
    **options: str,
) -> "Workers":
    """Calls `func(*args)` in several new processes, by default one for each GPU or else for each core.

    Raises: With the `ips` of other machines, for which there is `oarlock launch`.
    """
    from oarlock.distributed import spawning

    if unknown := sorted(options.keys() - _SPAWN_OPTIONS):
        raise ArgumentError(f"spawn has no option '{unknown[0]}'; it has {', '.join(_SPAWN_OPTIONS)}")
    if (options.get("ips") or job.LOOPBACK) not in (job.LOOPBACK, "localhost"):
        raise UnsupportedError("spawn starts workers on this machine only", "For several, use `oarlock launch`.")
    listed = options.get("gpus") or options.get("selected_devices")
    gpus = job.visible_gpus(listed.split(",")) if listed else []
    count = nprocs if nprocs != -1 else len(gpus) or get_cuda_device_count() or None
    workers = spawning.Workers(func, args, count, gpus, daemon, options.get("start_method") or "spawn")
    if join:
        workers.join()
    return workers


def gloo_init_parallel_env(rank_id: int, rank_num: int, server_endpoint: str) -> None:
    """Joins a job whose first worker listens at the endpoint."""
    job.declare(rank_id, [server_endpoint] * rank_num)
    init_parallel_env()


def gloo_barrier() -> None:
    collectives.barrier()


def gloo_release() -> None:
    """Waits for the other workers. The connections last until the process ends."""
    collectives.barrier()
