"""2.x's fleet, in collective mode."""

from typing import Any, TypeVar

from oarlock.distributed import job
from oarlock.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from oarlock.frontend.backward import Names
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.execution.executor import Executor
from oarlock.frontend.fleet import base
from oarlock.frontend.fleet.roles import PaddleCloudRoleMaker, RoleMakerBase
from oarlock.frontend.mixed_precision.op_lists import AutoMixedPrecisionLists
from oarlock.frontend.mixed_precision.optimizer import decorate
from oarlock.frontend.mode import Untraced, in_dygraph_mode
from oarlock.frontend.optim.clipping import Pairs
from oarlock.frontend.optim.gradient_merge import GradientMergeOptimizer, checked_steps
from oarlock.frontend.optim.recompute import RecomputeOptimizer
from oarlock.ir.aliases import PathLike
from oarlock.ir.defaults import default_startup_program
from oarlock.ir.operator import Operator
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.paddle.distributed.fleet._strategy import DistributedStrategy
from oarlock.paddle.distributed.fleet.base.topology import HybridCommunicateGroup
from oarlock.paddle.distributed.parallel import init_parallel_env
from oarlock.paddle.framework import DataParallel
from oarlock.transforms.workers import share_gradients, share_parameters

_T = TypeVar("_T")
_LISTS = ("custom_white_list", "custom_black_list", "custom_black_varnames")


class Fleet(base.Fleet):
    """Runs collective data-parallel training.

    Raises: Unless it is collective.
    """

    _strategy: Any = None
    _hcg: HybridCommunicateGroup | None = None

    def init(
        self,
        role_maker: RoleMakerBase | None = None,
        is_collective: bool = False,
        strategy: DistributedStrategy | None = None,
        log_level: int | str = "INFO",
    ) -> "Fleet":
        self._strategy = _checked(strategy or DistributedStrategy())
        super().init(role_maker or PaddleCloudRoleMaker(is_collective))
        if in_dygraph_mode():
            init_parallel_env()
        return self

    def get_hybrid_communicate_group(self) -> HybridCommunicateGroup:
        self._job()
        self._hcg = self._hcg or HybridCommunicateGroup()
        return self._hcg

    def local_rank(self) -> int:
        return job.number("PADDLE_RANK_IN_NODE", self.worker_index())

    def node_num(self) -> int:
        return len({each.rpartition(":")[0] for each in self._job().endpoints}) or 1

    def distributed_scaler(self, scaler: _T) -> _T:
        """Changes nothing: every worker has the same gradients, and so finds the same overflows."""
        return scaler

    def distributed_model(self, model: Layer) -> DataParallel:
        self._job()
        _reject_static_options(self._strategy)
        return DataParallel(model, find_unused_parameters=self._strategy.find_unused_parameters)

    def distributed_optimizer(self, optimizer: Any, strategy: DistributedStrategy | None = None) -> Any:
        """Wraps the optimizer for data parallelism. In dygraph mode the model does that.

        Differs: `gradient_merge` is honoured in dygraph mode too, where Paddle ignores it.
        """
        self._job()
        self._strategy = _checked(strategy or self._strategy)
        if not in_dygraph_mode():
            return _StaticOptimizer(optimizer, self._strategy, self)
        _reject_static_options(self._strategy)
        return _MergingOptimizer(optimizer, self._strategy, self) if self._strategy.gradient_merge else optimizer

    def save_persistables(
        self, executor: Executor, dirname: PathLike, main_program: Program | None = None, mode: object = 0
    ) -> None:
        super().save_persistables(executor, dirname, main_program)


def _checked(strategy: object) -> DistributedStrategy:
    if not isinstance(strategy, DistributedStrategy):
        raise ArgumentTypeError(f"strategy must be a fleet.DistributedStrategy, but got {type(strategy).__name__}")
    strategy._check()
    return strategy


def _reject_static_options(strategy: Any) -> None:
    if strategy.amp and strategy.amp_configs.get("use_pure_fp16"):
        raise UnsupportedError("the strategy's use_pure_fp16 is for static programs only", "Call amp.decorate instead.")
    if strategy.gradient_scale_configs.get("scale_strategy", "avg") != "avg":
        raise UnsupportedError("the strategy's gradient_scale_configs are for static programs only")


class _MergingOptimizer(base.DistributedOptimizer):
    """Gradient merging in dygraph mode. Only every k-th step updates, and until then the gradients are not cleared."""

    _waiting = 0

    def step(self) -> None:
        options = self._strategy.gradient_merge_configs
        self._waiting = (self._waiting + 1) % (count := checked_steps(options["k_steps"]))
        if self._waiting:
            return
        if options["avg"]:
            with Untraced():
                for grad in [each.grad for each in self._optimizer._parameters() if each.grad is not None]:
                    grad.replace((grad * (1 / count))._data, is_own=True)
        self._optimizer.step()

    def minimize(self, loss: Variable) -> tuple[list[Operator], Pairs]:
        self.step()
        return [], [(each, each.grad) for each in self._optimizer._parameters() if each.grad is not None]

    def clear_grad(self, set_to_zero: bool = True) -> None:
        if not self._waiting:
            self._optimizer.clear_grad(set_to_zero)

    clear_gradients = clear_grad


class _StaticOptimizer(base.DistributedOptimizer):
    def minimize(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameter_list: Names | None = None,
        no_grad_set: Names | None = None,
    ) -> tuple[list[Operator], Pairs]:
        """Minimizes the loss, then adds the exchange of gradients and the broadcast of rank 0's initial parameters."""
        self._strategy._check()
        count, main = self._fleet.worker_num(), loss.block.program
        scale = self._strategy.gradient_scale_configs.get("scale_strategy", "avg")
        if scale not in ("avg", "sum"):
            raise UnsupportedError(f"scale_strategy supports 'avg' and 'sum', not {scale!r}")
        startup = startup_program or default_startup_program()
        result = self._wrapped().minimize(loss, startup, parameter_list, no_grad_set)
        self._fleet._origin_program = main.clone()
        if count > 1:
            share_gradients(main, 1 / count if scale == "avg" else 1.0)
            share_parameters(startup)
        return result

    def _wrapped(self) -> Any:
        strategy, optimizer = self._strategy, self._optimizer
        if strategy.recompute:
            if not strategy.recompute_configs.get("checkpoints"):
                raise ArgumentError("recompute needs recompute_configs = {'checkpoints': [...]}")
            optimizer = RecomputeOptimizer(optimizer)
            optimizer._set_checkpoints(strategy.recompute_configs["checkpoints"])
        if strategy.amp:
            options = {name: each for name, each in strategy.amp_configs.items() if name != "use_optimizer_fp16"}
            lists = AutoMixedPrecisionLists(*(set(options.pop(name, ())) for name in _LISTS))
            optimizer = decorate(optimizer, lists, **options)
        if strategy.gradient_merge:
            optimizer = GradientMergeOptimizer(optimizer, **strategy.gradient_merge_configs)
        return optimizer
