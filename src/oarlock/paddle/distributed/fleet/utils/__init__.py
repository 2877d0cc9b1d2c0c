"""`fleet.utils`."""

from oarlock.paddle.distributed._unsupported import needs
from oarlock.paddle.distributed.fleet.utils import hybrid_parallel_util

__all__ = ["DistributedInfer", "HDFSClient"]

DistributedInfer = needs("parameter servers", "DistributedInfer")
HDFSClient = needs("a client for Hadoop", "HDFSClient")
