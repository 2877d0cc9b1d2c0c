"""`ParallelExecutor`, the older API for an Executor with a data-parallel CompiledProgram."""

import copy
from collections.abc import Sequence
from typing import Any

from oarlock.errors import ArgumentTypeError
from oarlock.frontend.execution.compiled_program import BuildStrategy, CompiledProgram, ExecutionStrategy
from oarlock.frontend.execution.executor import Executor
from oarlock.frontend.places import as_places, cpu_places, cuda_places
from oarlock.ir.aliases import OneOrMany
from oarlock.ir.defaults import default_main_program
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.runtime.parallel import Feed
from oarlock.runtime.scope import Scope, global_scope

__all__ = ["ParallelExecutor"]


class ParallelExecutor:
    def __init__(
        self,
        use_cuda: bool,
        loss_name: str | None = None,
        main_program: Program | None = None,
        share_vars_from: "ParallelExecutor | None" = None,
        exec_strategy: ExecutionStrategy | None = None,
        build_strategy: BuildStrategy | None = None,
        num_trainers: int = 1,
        trainer_id: int = 0,
        scope: Scope | None = None,
    ) -> None:
        if not isinstance(share_vars_from, ParallelExecutor | None):
            raise ArgumentTypeError(f"share_vars_from takes a ParallelExecutor, not {type(share_vars_from).__name__}")
        if num_trainers != 1:
            build_strategy = copy.copy(build_strategy or BuildStrategy())
            build_strategy.num_trainers = num_trainers
        self._places = as_places(cuda_places() if use_cuda else cpu_places())
        self._scope = scope or global_scope()
        self._executor = Executor(self._places[0])
        shared = share_vars_from._compiled_program if share_vars_from else None
        self._compiled_program: CompiledProgram = CompiledProgram(main_program or default_main_program())
        self._compiled_program.with_data_parallel(loss_name, build_strategy, exec_strategy, shared, self._places)

    @property
    def device_count(self) -> int:
        return len(self._places)

    def run(
        self,
        fetch_list: OneOrMany[Variable | str] | None,
        feed: Feed | Sequence[Feed] | None = None,
        feed_dict: Feed | Sequence[Feed] | None = None,
        return_numpy: bool = True,
    ) -> list[Any]:
        feed = feed_dict if feed is None else feed
        return self._executor.run(
            self._compiled_program, feed, fetch_list, scope=self._scope, return_numpy=return_numpy
        )

    def drop_local_exe_scopes(self) -> None:
        """Does nothing: no temporary outlives its run."""
