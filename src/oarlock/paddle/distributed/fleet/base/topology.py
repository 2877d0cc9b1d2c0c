"""How the workers divide a model and its batch. Here they divide only the batch."""

from oarlock.distributed import job
from oarlock.distributed.group import Group, new_group, whole_job

__all__ = ["HybridCommunicateGroup", "ParallelMode"]


class ParallelMode:
    DATA_PARALLEL, TENSOR_PARALLEL, PIPELINE_PARALLEL, SHARDING_PARALLEL = range(4)


class HybridCommunicateGroup:
    """The data-parallel group is the whole job, and in each other respect a worker is a group of one."""

    def __init__(self) -> None:
        self._alone = new_group([job.current().rank])

    def get_parallel_mode(self) -> int:
        return ParallelMode.DATA_PARALLEL

    def get_global_rank(self) -> int:
        return job.current().rank

    def get_data_parallel_world_size(self) -> int:
        return job.current().size

    def get_data_parallel_group(self) -> Group:
        return whole_job()

    def get_model_parallel_rank(self) -> int:
        return 0

    def get_model_parallel_world_size(self) -> int:
        return 1

    def get_model_parallel_group(self) -> Group:
        return self._alone

    get_data_parallel_rank = get_model_parallel_group_src_rank = get_sharding_parallel_group_src_rank = get_global_rank
    get_data_parallel_group_src_rank = get_sharding_parallel_rank = get_stage_id = get_model_parallel_rank
    get_pipe_parallel_world_size = get_sharding_parallel_world_size = get_model_parallel_world_size
    get_pipe_parallel_group = get_sharding_parallel_group = get_check_parallel_group = get_model_parallel_group
