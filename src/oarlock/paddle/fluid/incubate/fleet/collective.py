"""Fleet's collective mode, in which the trainers exchange gradients directly."""

from collections.abc import Collection, Sequence
from typing import Any

from oarlock.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from oarlock.frontend.execution.compiled_program import BuildStrategy, CompiledProgram, ExecutionStrategy
from oarlock.frontend.execution.executor import Executor
from oarlock.frontend.fleet.base import DistributedOptimizer, Fleet
from oarlock.frontend.optim.clipping import Pairs
from oarlock.frontend.optim.recompute import RecomputeOptimizer
from oarlock.ir.aliases import PathLike
from oarlock.ir.defaults import default_startup_program
from oarlock.ir.operator import Operator
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid.incubate.fleet import _check_points
from oarlock.paddle.fluid.incubate.fleet._check_points import TrainStatus
from oarlock.paddle.fluid.transpiler import DistributeTranspiler, DistributeTranspilerConfig

__all__ = ["DistributedStrategy", "TrainStatus", "fleet"]


class DistributedStrategy(BuildStrategy):
    """The options of collective training.

    Raises: With `use_local_sgd`, `use_dist_fc` or `sync_batch_norm`.
    """

    use_local_sgd = use_dist_fc = forward_recompute = use_amp = False
    dist_fc_config = collective_mode = None
    mode, nccl_comm_num, amp_loss_scaling = "nccl2", 1, 2**15

    def __init__(self) -> None:
        super().__init__()
        vars(self).update(recompute_checkpoints=[], exec_strategy=ExecutionStrategy())


class CollectiveOptimizer(DistributedOptimizer):
    def minimize(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameter_list: Sequence[Variable | str] | None = None,
        no_grad_set: Collection[Variable | str] | None = None,
    ) -> tuple[list[Operator], Pairs]:
        """Adds the backward pass, the gradient exchange and the update. Afterwards, run `fleet.main_program`."""
        strategy, own, main = self._strategy, self._fleet._job(), loss.block.program
        for name in ("use_local_sgd", "use_dist_fc"):
            if getattr(strategy, name):
                raise UnsupportedError(f"DistributedStrategy.{name} is not supported")
        startup = startup_program or default_startup_program()
        self._optimizer = self._wrapped()
        result = self._optimizer.minimize(loss, startup, parameter_list, no_grad_set)
        origin, config = main.clone(), DistributeTranspilerConfig()
        config.mode, config.collective_mode = strategy.mode, strategy.collective_mode
        program: Program | CompiledProgram
        if strategy.mode == "nccl2":
            strategy.num_trainers, strategy.trainer_id = own.size, own.rank
            program = CompiledProgram(main).with_data_parallel(loss.name, strategy, strategy.exec_strategy)
        else:
            DistributeTranspiler(config).transpile(own.rank, main, trainers=own.endpoints, startup_program=startup)
            program = main
        vars(self._fleet).update(main_program=program, startup_program=startup, _origin_program=origin)
        return result

    def _wrapped(self) -> Any:
        strategy, optimizer = self._strategy, self._optimizer
        if strategy.forward_recompute:
            if not strategy.recompute_checkpoints:
                raise ArgumentError("forward_recompute needs recompute_checkpoints")
            optimizer = RecomputeOptimizer(optimizer)
            optimizer._set_checkpoints(strategy.recompute_checkpoints)
        if strategy.use_amp:
            from oarlock.paddle.fluid.contrib.mixed_precision import decorate

            optimizer = decorate(optimizer, init_loss_scaling=strategy.amp_loss_scaling)
        return optimizer


class Collective(Fleet):
    main_program: Program | CompiledProgram | None = None
    startup_program: Program | None = None

    def distributed_optimizer(self, optimizer: Any, strategy: DistributedStrategy | None = None) -> CollectiveOptimizer:
        if not isinstance(strategy, DistributedStrategy | None):
            raise ArgumentTypeError(f"strategy must be a DistributedStrategy, but got {type(strategy).__name__}")
        return CollectiveOptimizer(optimizer, strategy or DistributedStrategy(), self)

    def save_check_point(
        self,
        executor: Executor,
        path: PathLike,
        train_status: TrainStatus,
        main_program: Program | None = None,
        fs: object = None,
        local_cache_path: str = ".cache",
        remain_all_checkpoint: bool = True,
    ) -> None:
        """Writes the next checkpoint atomically."""
        if not isinstance(train_status, TrainStatus):
            raise ArgumentTypeError(f"train_status must be a TrainStatus, but got {train_status!r}")
        _check_points.save(_check_points.local_root(path, fs), main_program or self._origin_program, train_status)
        if not remain_all_checkpoint:
            self.clean_redundant_check_points(path)

    def load_check_point(
        self,
        executor: Executor,
        path: PathLike,
        trainer_id: int,
        main_program: Program | None = None,
        fs: object = None,
        local_cache_path: str = ".cache",
        ignore_empty: bool = True,
    ) -> TrainStatus | None:
        """Loads the latest checkpoint, if there is one."""
        program = main_program or self._origin_program
        return _check_points.load(_check_points.local_root(path, fs), program, not ignore_empty)

    def clean_redundant_check_points(self, root_path: PathLike, fs: object = None, checkpoint_num: int = 1) -> None:
        _check_points.keep_latest(_check_points.local_root(root_path, fs), checkpoint_num)


fleet = Collective()
