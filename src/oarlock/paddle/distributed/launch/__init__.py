"""Paddle's launcher: the flags of 1.x and 2.x, in front of `oarlock launch`."""

import argparse
import os
import socket
from typing import Any, NoReturn

from oarlock.distributed import job
from oarlock.errors import ArgumentError, OarlockError, UnsupportedError
from oarlock.frontend.fleet.roles import refuse_parameter_servers
from oarlock.frontend.places import get_cuda_device_count

__all__ = ["launch"]

_OF_SERVERS = ("servers", "trainers", "workers", "server_num", "trainer_num", "worker_num")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("paddle.distributed.launch", description="Starts a worker for each GPU.")
    add = parser.add_argument
    add("--selected_gpus", "--gpus", "--devices", dest="gpus", help="by default, all of them")
    add("--nproc_per_node", type=int, help="how many workers this machine runs")
    add("--cluster_node_ips", "--ips", dest="ips", default=job.LOOPBACK, help="every machine's address")
    add("--node_ip", "--host", dest="node_ip", help="this machine's address")
    add("--started_port", "--start_port", dest="port", type=int, default=job.FIRST_PORT)
    add("--master", help="HOST:PORT, where the machines meet")
    add("--nnodes", type=int)
    add("--rank", type=int, default=-1, help="this machine's")
    add("--max_restart", type=int, default=0)
    add("--log_dir")
    add("--use_paddlecloud", action="store_true")
    add("--run_mode", default="collective")
    for name in ("print_config", "log_level", "job_id", *_OF_SERVERS):
        add(f"--{name}", help=argparse.SUPPRESS)
    add("training_script")
    add("training_script_args", nargs=argparse.REMAINDER)
    return parser


def _options(flags: argparse.Namespace) -> dict[str, Any]:
    if flags.run_mode != "collective" or any(getattr(flags, name) for name in _OF_SERVERS):
        refuse_parameter_servers("a launch that is not collective")
    if flags.use_paddlecloud:
        raise UnsupportedError("--use_paddlecloud is not supported; pass --cluster_node_ips and --node_ip")
    if not os.path.exists(flags.training_script):
        raise ArgumentError(f"there is no file {flags.training_script}")
    gpus = job.visible_gpus(flags.gpus.split(",") if flags.gpus else [])
    ips = [each.strip() for each in flags.ips.split(",")]
    rank = flags.rank if flags.rank >= 0 else None
    if len(ips) > 1:
        own = flags.node_ip or next(filter(_is_local, ips), None)
        if own not in ips:
            raise ArgumentError(f"this machine must be one of {flags.ips}; say which with --node_ip")
        rank = ips.index(own)
    return {
        "arguments": ["--", flags.training_script, *flags.training_script_args],
        "nproc": flags.nproc_per_node or len(gpus) or get_cuda_device_count() or 1,
        "nnodes": flags.nnodes or len(ips),
        "rendezvous": flags.master or (f"{ips[0]}:{flags.port}" if len(ips) > 1 else None),
        "node_rank": rank,
        "max_restarts": flags.max_restart,
        "timeout": job.number(job.TIMEOUT, job.DEFAULT_TIMEOUT),
        "log_dir": flags.log_dir,
        "gpus": gpus,
        "first_port": flags.port,
    }


def _is_local(address: str) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind((address, 0))
        except OSError:
            return False
    return True


def launch() -> NoReturn:
    """Starts the workers that the command line describes.

    Raises: For parameter servers and `--use_paddlecloud`.
    """
    from oarlock.distributed import launcher

    parser = _parser()
    try:
        launcher.launch(launcher.Launch(**_options(parser.parse_args())))
    except OarlockError as error:
        parser.exit(2, "Error: " + "\n  ".join(error.args) + "\n")
