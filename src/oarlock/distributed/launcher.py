"""Starts and watches one machine's workers, with the agent of torch's elastic launcher."""

import contextlib
import errno
import logging
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, NoReturn

from torch.distributed import TCPStore
from torch.distributed.elastic.agent.server.api import WorkerSpec
from torch.distributed.elastic.rendezvous import RendezvousTimeoutError

from oarlock.distributed import job, rendezvous
from oarlock.distributed.agent import Agent, Logs, say
from oarlock.distributed.elastic import Rendezvous
from oarlock.distributed.job import GRACE_SECONDS
from oarlock.errors import ArgumentError, OarlockError, RunError


@dataclass
class Launch:
    """The options of a launch.

    `arguments` are those of `oarlock run`, and `oarlock launch --help` explains the rest.
    """

    arguments: Sequence[str]
    nproc: int
    nnodes: int = 1
    rendezvous: str | None = None
    node_rank: int | None = None
    max_restarts: int = 0
    timeout: int = job.DEFAULT_TIMEOUT
    log_dir: str | None = None
    gpus: Sequence[str] = ()
    first_port: int = job.FIRST_PORT

    def check(self) -> None:
        if min(self.nproc, self.nnodes, self.timeout) < 1 or self.max_restarts < 0:
            raise ArgumentError("the numbers of workers, machines and seconds must be positive, and restarts 0 or more")
        if self.nnodes > 1 and not self.rendezvous:
            raise ArgumentError("several machines need a rendezvous: the address and a free port of the first")
        if self.node_rank is not None and not 0 <= self.node_rank < self.nnodes:
            raise ArgumentError(f"the machine's rank must be below {self.nnodes}, but got {self.node_rank}")
        if self.gpus and len(self.gpus) != self.nproc:
            raise ArgumentError(f"{self.nproc} workers need as many GPUs, but got {','.join(self.gpus)}")
        if self.rendezvous:
            rendezvous.split_endpoint(self.rendezvous)


def launch(options: Launch) -> NoReturn:
    """Runs the job, and exits with its status.

    A call to the store can block for good when a link is cut, and no signal interrupts it. So the agent has a thread
    of its own, which this one abandons once the workers are gone.
    """
    options.check()
    _prepare_environment(options)
    signals: list[int] = []
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), lambda number, _: signals.append(number))
    with tempfile.TemporaryDirectory(prefix="oarlock-launch-", ignore_cleanup_errors=True) as scratch:
        machine = _Machine(options, scratch)
        threading.Thread(target=machine.run, daemon=True).start()
        while not (signals or machine.outcome.done() or machine.is_cut_off()):
            time.sleep(0.05)
        if machine.agent:
            machine.agent.stop_for_good(signal.Signals(signals[0]) if signals else signal.SIGTERM)
    if signals:
        problem: str | None = f"stopped by {signal.Signals(signals[0]).name}"
    elif machine.outcome.done():
        problem = machine.outcome.result()
    else:
        problem = f"no answer from the rendezvous at {options.rendezvous or job.LOOPBACK} for {options.timeout} seconds"
    if problem:
        say(problem)
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    os._exit(128 + signals[0] if signals else int(bool(problem)))


def _prepare_environment(options: Launch) -> None:
    import loky

    for name in (*job.OF_ONE_WORKER, job.GPUS, job.ONE_LOG):
        os.environ.pop(name, None)
    os.environ.setdefault("OMP_NUM_THREADS", str(max(loky.cpu_count() // options.nproc, 1)))
    os.environ[job.TIMEOUT] = str(options.timeout)
    os.environ[job.LAUNCHER] = str(os.getpid())
    if options.gpus:
        os.environ[job.GPUS] = ",".join(options.gpus)
    if options.log_dir:
        os.environ[job.ONE_LOG] = "1"
    logging.disable(logging.CRITICAL)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]


class _Machine:
    def __init__(self, options: Launch, scratch: str) -> None:
        self.options, self.scratch = options, scratch
        self.agent: Agent | None = None
        self.outcome: Future[str | None] = Future()  # what went wrong, if anything did
        self._started = time.monotonic()

    def is_cut_off(self) -> bool:
        silence = time.monotonic() - (self.agent.last_heard if self.agent else self._started)
        return self.options.nnodes > 1 and silence > self.options.timeout + GRACE_SECONDS

    def run(self) -> None:
        options, problem = self.options, None
        try:
            self.agent = self._agent()
            problem = self.agent.run_job()
        except RendezvousTimeoutError:
            problem = f"not all {options.nnodes} machines came to {options.rendezvous} within {options.timeout} seconds"
        except OarlockError as error:
            problem = error.args[0]
        except Exception as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            where = f"lost the rendezvous at {options.rendezvous}" if options.nnodes > 1 else "cannot run the job"
            problem = f"{where}: {cause}"
        self.outcome.set_result(problem)

    def _agent(self) -> Agent:
        options = self.options
        host, port = rendezvous.split_endpoint(options.rendezvous or "") if options.nnodes > 1 else (job.LOOPBACK, 0)
        hosted = None if options.node_rank else self._try_hosting(host, port)
        store = hosted or rendezvous.reach_store(host, port, options.timeout)
        address = rendezvous.address_towards(host)
        # The rendezvous ranks machines in the order of their names.
        name = f"{0 if hosted else options.node_rank or 1:06}-{address}"
        handler = Rendezvous(store, hosted is not None, name, options.nnodes, options.timeout)
        arguments: Any = ("-m", "oarlock", "run", *options.arguments)
        spec = WorkerSpec(
            "worker",
            options.nproc,
            handler,
            entrypoint=sys.executable,
            args=arguments,
            max_restarts=options.max_restarts,
            master_addr=host,
            master_port=store.port,
        )
        endpoints = [f"{address}:{options.first_port + each}" for each in range(options.nproc)]
        return Agent(spec, Logs(self.scratch, options.log_dir), endpoints)

    def _try_hosting(self, host: str, port: int) -> TCPStore | None:
        """Hosts the rendezvous store if this machine has its address."""
        try:
            return rendezvous.host_store(host, port, self.options.timeout)
        except OSError as error:
            is_anothers = error.errno in (errno.EADDRNOTAVAIL, errno.EADDRINUSE)
            if is_anothers and self.options.node_rank is None and self.options.nnodes > 1:
                return None
            raise RunError(f"cannot listen on {host}:{port}: {str(error.strerror).partition(' (')[0]}") from None
