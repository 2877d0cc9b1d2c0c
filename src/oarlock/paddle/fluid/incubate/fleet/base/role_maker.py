"""Descriptions of a process's part in a cluster."""

from collections.abc import Sequence
from dataclasses import dataclass


class Role:
    WORKER, SERVER = 1, 2


@dataclass
class PaddleCloudRoleMaker:
    is_collective: bool = False


@dataclass
class UserDefinedRoleMaker:
    current_id: int = 0
    role: int = Role.WORKER
    worker_num: int = 0
    server_endpoints: Sequence[str] | None = None


@dataclass
class UserDefinedCollectiveRoleMaker:
    current_id: int = 0
    worker_endpoints: Sequence[str] | None = None
