"""2.x's fleet, in collective mode."""

from typing import Any

from oarlock.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from oarlock.frontend.backward import Names
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.dygraph.parallel import prepare_context
from oarlock.frontend.execution.executor import Executor
from oarlock.frontend.fleet import base
from oarlock.frontend.fleet.roles import PaddleCloudRoleMaker, RoleMakerBase
from oarlock.frontend.mixed_precision.op_lists import AutoMixedPrecisionLists
from oarlock.frontend.mixed_precision.optimizer import decorate
from oarlock.frontend.mode import in_dygraph_mode
from oarlock.frontend.optim.clipping import Pairs
from oarlock.frontend.optim.recompute import RecomputeOptimizer
from oarlock.ir.aliases import PathLike
from oarlock.ir.defaults import default_startup_program
from oarlock.ir.operator import Operator
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.paddle.distributed.fleet._strategy import DistributedStrategy
from oarlock.paddle.framework import DataParallel
from oarlock.transforms.workers import share_gradients, share_parameters

_LISTS = ("custom_white_list", "custom_black_list", "custom_black_varnames")


class Fleet(base.Fleet):
    """Runs collective data-parallel training.

    Raises: Unless it is collective.
    """

    _strategy: Any = None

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
            prepare_context()
        return self

    def distributed_model(self, model: Layer) -> DataParallel:
        self._job()
        _reject_static_options(self._strategy)
        return DataParallel(model)

    def distributed_optimizer(self, optimizer: Any, strategy: DistributedStrategy | None = None) -> Any:
        """Wraps the optimizer for data parallelism. In dygraph mode the model does that, and this changes nothing."""
        self._job()
        self._strategy = _checked(strategy or self._strategy)
        if not in_dygraph_mode():
            return _StaticOptimizer(optimizer, self._strategy, self)
        _reject_static_options(self._strategy)
        return optimizer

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
    if strategy.amp or strategy.recompute or strategy.gradient_scale_configs.get("scale_strategy", "avg") != "avg":
        raise UnsupportedError("the strategy's amp, recompute and gradient_scale_configs are for static programs only")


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
        return optimizer
