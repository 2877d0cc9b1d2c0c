"""Runs a function in several processes of this machine, which form a job."""

import contextlib
import os
import pickle
import shutil
import tempfile
import weakref
from collections.abc import Callable, Sequence
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NamedTuple

import loky
import torch
from torch import multiprocessing

from oarlock.distributed import job, rendezvous
from oarlock.errors import ArgumentError, RunError


class Result(NamedTuple):
    """What one worker returns, read like a queue. It is in a file, because a pipe would block on a large one."""

    process: BaseProcess
    path: Path

    def empty(self) -> bool:
        return self.process.is_alive() or not self.path.exists()

    def get(self) -> object:
        self.process.join()
        if self.process.exitcode or not self.path.exists():
            raise RunError(f"rank {self.path.name} ended without returning")
        return pickle.loads(self.path.read_bytes())


class _Host:
    """The workers' rendezvous, on the loopback address, and the folder for their results."""

    def __init__(self) -> None:
        self.store = rendezvous.host_store(job.LOOPBACK, 0, job.number(job.TIMEOUT, job.DEFAULT_TIMEOUT))
        self.folder = tempfile.mkdtemp(prefix="oarlock-spawn-")
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)


class Workers:
    """Starts the workers, by default one for each core."""

    def __init__(
        self,
        function: Callable[..., object],
        args: Sequence[object],
        count: int | None,
        gpus: Sequence[str],
        daemon: bool,
        start_method: str,
    ) -> None:
        count = loky.cpu_count() if count is None else count
        if count < 1:
            raise ArgumentError(f"the number of workers must be positive, but got {count}")
        if gpus and len(gpus) != count:
            raise ArgumentError(f"{count} workers need as many GPUs, but got {','.join(gpus)}")
        host = _Host()
        variables = {
            "TORCHELASTIC_RUN_ID": "spawn",
            "WORLD_SIZE": str(count),
            "MASTER_ADDR": job.LOOPBACK,
            "MASTER_PORT": str(host.store.port),
            "PADDLE_TRAINER_ENDPOINTS": "",
            job.ROUND: "0",
            **({job.GPUS: ",".join(gpus)} if gpus else {}),
        }
        # OpenMP's threads do not survive a fork.
        threads = 1 if start_method == "fork" else job.number("OMP_NUM_THREADS", max(loky.cpu_count() // count, 1))
        self._context = multiprocessing.start_processes(
            _work, (function, args, variables, threads, host.folder), count, False, daemon, start_method
        )
        self.processes = self._context.processes
        for process in self.processes:
            process.host = host  # so that it lasts as long as they run, whether or not the caller keeps this
        self.return_queues = [Result(each, Path(host.folder, str(rank))) for rank, each in enumerate(self.processes)]

    def join(self, timeout: float | None = None) -> bool:
        """Waits, and says whether all have ended. If one fails, it stops the others and raises."""
        try:
            while not (ended := self._context.join(timeout)) and timeout is None:
                pass
        except multiprocessing.ProcessRaisedException as error:
            trace = str(error).partition("error:\n")[2].strip()
            raise RunError(f"rank {error.error_index} failed", *trace.splitlines()) from None
        except multiprocessing.ProcessExitedException as error:
            how = f"was killed by {error.signal_name}" if error.signal_name else f"exited with {error.exit_code}"
            raise RunError(f"rank {error.error_index} {how}") from None
        except KeyboardInterrupt:
            for process in self.processes:
                process.terminate()
            raise
        return ended


def _work(
    rank: int,
    function: Callable[..., object],
    args: Sequence[object],
    variables: dict[str, str],
    threads: int,
    folder: str,
) -> None:
    os.environ.update(variables, RANK=str(rank), LOCAL_RANK=str(rank))
    job.set_paddle_variables()
    torch.set_num_threads(threads)
    result = pickle.dumps(function(*args))
    with contextlib.suppress(FileNotFoundError):  # the parent is exiting, and has removed the folder
        Path(folder, str(rank)).write_bytes(result)
