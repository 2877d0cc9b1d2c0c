"""This process's rank and the job's size, from the launcher's environment variables. It does not import torch."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from oarlock.errors import ArgumentError

# What `oarlock launch` adds to torchrun's variables.
ROUND, TIMEOUT, GPUS, ONE_LOG = "OARLOCK_ROUND", "OARLOCK_TIMEOUT", "OARLOCK_GPUS", "OARLOCK_ONE_LOG"
LAUNCHER = "OARLOCK_LAUNCHER"  # its process id
GRACE_SECONDS = 5  # between asking a worker to stop and killing it
DEFAULT_TIMEOUT, FIRST_PORT, LOOPBACK = 600, 6170, "127.0.0.1"
OF_ONE_WORKER = ("PADDLE_TRAINER_ID", "PADDLE_CURRENT_ENDPOINT", "PADDLE_TRAINERS_NUM", "FLAGS_selected_gpus")


class Job(NamedTuple):
    rank: int
    size: int
    endpoints: tuple[str, ...]


def current() -> Job:
    endpoints = tuple(filter(None, os.environ.get("PADDLE_TRAINER_ENDPOINTS", "").split(",")))
    return Job(number("PADDLE_TRAINER_ID", 0), number("PADDLE_TRAINERS_NUM", len(endpoints) or 1), endpoints)


def number(name: str, default: int) -> int:
    try:
        return int(os.environ.get(name) or default)
    except ValueError:
        raise ArgumentError(f"{name} must be a whole number, but is {os.environ[name]!r}") from None


def is_launched() -> bool:
    """Whether `oarlock launch` or torchrun started this process. Either hosts a store for the rendezvous."""
    return "TORCHELASTIC_RUN_ID" in os.environ and "RANK" in os.environ


def visible_gpus(gpus: list[str]) -> list[str]:
    """Converts the machine's GPU numbers to positions in CUDA_VISIBLE_DEVICES, which is how a worker numbers them."""
    if not (listed := os.environ.get("CUDA_VISIBLE_DEVICES")):
        return gpus
    if hidden := [each for each in gpus if each not in listed.split(",")]:
        raise ArgumentError(f"GPU {hidden[0]} is not in CUDA_VISIBLE_DEVICES, which is {listed}")
    return [str(listed.split(",").index(each)) for each in gpus]


def declare(rank: int, endpoints: Sequence[str]) -> None:
    """Sets the rank and endpoints that a script gives. Under a launcher they must agree with the launcher's."""
    if not 0 <= rank < max(len(endpoints), 1):
        raise ArgumentError(f"the trainer's id is {rank}, but there are {len(endpoints)} endpoints")
    if not is_launched():
        os.environ.update(
            PADDLE_TRAINER_ID=str(rank),
            PADDLE_TRAINERS_NUM=str(len(endpoints) or 1),
            PADDLE_TRAINER_ENDPOINTS=",".join(endpoints),
        )
    elif (job := current())[:2] != (rank, len(endpoints)):
        raise ArgumentError(
            f"the script says that it is trainer {rank} of {len(endpoints)}, "
            f"but it was launched as {job.rank} of {job.size}"
        )


def set_paddle_variables() -> None:
    """Gives a launched worker the variables that old scripts read. Nothing listens at the endpoints."""
    if not is_launched():
        return
    rank, size, local = number("RANK", 0), number("WORLD_SIZE", 1), number("LOCAL_RANK", 0)
    host = os.environ.get("MASTER_ADDR", LOOPBACK)
    endpoints = os.environ.get("PADDLE_TRAINER_ENDPOINTS", "").split(",")
    if len(endpoints) != size or not all(endpoints):
        endpoints = [f"{host}:{FIRST_PORT + each}" for each in range(size)]
    gpu = os.environ[GPUS].split(",")[local] if GPUS in os.environ else str(local)
    os.environ.update(
        zip(OF_ONE_WORKER, (str(rank), endpoints[rank], str(size), gpu)),
        PADDLE_TRAINER_ENDPOINTS=",".join(endpoints),
        PADDLE_RANK_IN_NODE=str(local),
    )
