"""`oarlock launch`."""

import functools
import os
from collections.abc import Callable
from typing import Any

import click

from oarlock.cli.run import configure, run
from oarlock.distributed import job
from oarlock.errors import ArgumentError

_POSITIVE = click.IntRange(min=1)


@click.command(context_settings={"allow_interspersed_args": False, "show_default": True}, params=list(run.params))
@click.option("--nproc", type=_POSITIVE, required=True, metavar="N", help="How many workers this machine runs.")
@click.option("--nnodes", type=_POSITIVE, default=1, metavar="N", help="How many machines run this command.")
@click.option("--rendezvous", metavar="HOST:PORT", help="Where they meet: the first one's address, and a free port.")
@click.option("--node-rank", type=int, metavar="N", help="This machine's place. By default they go by their addresses.")
@click.option(
    "--max-restarts", type=click.IntRange(min=0), default=0, metavar="N", help="How often a failed job starts again."
)
@click.option(
    "--timeout", type=_POSITIVE, default=job.DEFAULT_TIMEOUT, metavar="SECONDS", help="The longest wait for a peer."
)
@click.option("--gpus", metavar="I,J", help="The GPU of each worker. By default the first N.")
@click.option("--log-dir", type=click.Path(file_okay=False), help="Also keep each worker's output in workerlog.RANK.")
def launch(
    release: str | None,
    device: str | None,
    backend: str | None,
    no_optimize: bool,
    python2: bool | None,
    is_module: bool,
    script: str,
    args: tuple[str, ...],
    gpus: str | None,
    **options: Any,
) -> Callable[[], None]:
    """Runs SCRIPT in several processes that train together, on one machine or on many.

    \b
    Examples:
      oarlock launch --nproc 4 --device cpu train.py --epochs 3
      oarlock launch --nproc 8 --nnodes 2 --rendezvous 10.0.0.1:6170 train.py
    """
    configure(release, device, backend, no_optimize, None if is_module else script)
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "FATAL")  # or the store prints a C++ stack whenever a peer goes
    from oarlock.distributed import launcher

    language = [] if python2 is None else ["--python2" if python2 else "--python3"]
    arguments = [*language, *["-m"] * is_module, "--", script, *args]
    chosen = launcher.Launch(arguments, gpus=gpus.split(",") if gpus else (), **options)
    try:
        chosen.check()
    except ArgumentError as error:
        raise click.UsageError(error.args[0]) from None
    return functools.partial(launcher.launch, chosen)
