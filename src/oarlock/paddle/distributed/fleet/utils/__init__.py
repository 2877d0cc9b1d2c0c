"""`fleet.utils`."""

from oarlock.paddle.distributed._unsupported import needs
from oarlock.paddle.distributed.fleet.utils import hybrid_parallel_util
from oarlock.paddle.distributed.fleet.utils._recompute import recompute, recompute_sequential

__all__ = ["DistributedInfer", "HDFSClient", "recompute", "recompute_sequential"]

DistributedInfer = needs("parameter servers", "DistributedInfer")
HDFSClient = needs("a client for Hadoop", "HDFSClient")
