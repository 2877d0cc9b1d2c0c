"""Sharded training, which raises an error."""

from oarlock.paddle.distributed._unsupported import needs

__all__ = ["group_sharded_parallel", "save_group_sharded_model"]

group_sharded_parallel = needs("sharding", "group_sharded_parallel")
save_group_sharded_model = needs("sharding", "save_group_sharded_model")
