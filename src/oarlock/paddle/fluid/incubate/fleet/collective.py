"""The fleet whose trainers exchange gradients."""

from oarlock.paddle.fluid.compiler import BuildStrategy, ExecutionStrategy
from oarlock.paddle.fluid.incubate.fleet.base.fleet_base import Fleet

fleet = Fleet()


class DistributedStrategy(BuildStrategy):
    use_local_sgd = use_dist_fc = forward_recompute = use_amp = False
    dist_fc_config = collective_mode = None
    mode, nccl_comm_num, amp_loss_scaling = "nccl2", 1, 2**15

    def __init__(self) -> None:
        super().__init__()
        vars(self).update(recompute_checkpoints=[], exec_strategy=ExecutionStrategy())
