"""Averages of the parameters over training, which stand in for them during evaluation."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from oarlock.errors import ArgumentError, RunError
from oarlock.frontend import layers
from oarlock.frontend.execution.executor import Executor
from oarlock.frontend.mode import Untraced, in_dygraph_mode
from oarlock.frontend.optim.clipping import Pair
from oarlock.ir import schema
from oarlock.ir.block import Block
from oarlock.ir.defaults import default_main_program, program_guard
from oarlock.ir.dispatch import call
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.paddle.optimizer.optimizer import Optimizer, Parameters

_SUMS, _COUNTS = ("sum_1", "sum_2", "sum_3"), ("num_accumulates", "old_num_accumulates", "num_updates")


def _here(variable: Variable) -> Variable:
    """In static mode, declares a value of the scope in the program being built."""
    if in_dygraph_mode():
        return variable
    block = default_main_program().global_block()
    return block.create_var(name=variable.name, shape=variable.shape, dtype=variable.dtype, persistable=True)


class ModelAverage(Optimizer):
    """The mean over the current window of steps and the one before. In static mode, make it after `minimize`.

    A window closes once it is `average_window_rate` of all the steps so far, within the two bounds.
    """

    def __init__(
        self,
        average_window_rate: float,
        parameters: Parameters = None,
        min_average_window: int = 10000,
        max_average_window: int = 10000,
        name: str | None = None,
    ) -> None:
        if min_average_window > max_average_window:
            raise ArgumentError(f"min_average_window, {min_average_window}, is above the most, {max_average_window}")
        super().__init__(0.0, parameters, name=name)
        self.average_window = average_window_rate
        self.min_average_window, self.max_average_window = min_average_window, max_average_window
        self._averaged: dict[str, Variable] = {}
        self._has_backups = False
        if not in_dygraph_mode():
            chosen = self._parameter_list or default_main_program().all_parameters()
            self._create_optimization_pass([(each, each) for each in chosen])

    def step(self) -> None:
        with Untraced():
            self._create_optimization_pass([(each, each.grad) for each in self._parameters()])

    def minimize(self, *args: object, **kwargs: object) -> None:  # type: ignore[override]
        if in_dygraph_mode():
            self.step()

    def _create_accumulators(self, block: Block, parameters: Sequence[Variable]) -> None:
        for param in parameters:
            self._averaged[param.name] = param
            for kind in (*_SUMS, "restore"):
                self._add_accumulator(kind, param)
            for kind in _COUNTS:
                self._add_accumulator(kind, param, "int64", shape=[1])

    def _append_optimize_op(self, block: Block, param_and_grad: Pair) -> None:
        param, definition = param_and_grad[0], schema.lookup("average_accumulates")
        state = [self._get_accumulator(kind, param) for kind in (*_SUMS, *_COUNTS)]
        attrs = {name: getattr(self, name) for name in ("average_window", "min_average_window", "max_average_window")}
        inputs = {slot.name: each for slot, each in zip(definition.inputs, [param, *state])}
        call(definition.type, inputs, attrs, out={slot.name: each for slot, each in zip(definition.outputs, state)})

    @contextlib.contextmanager
    def apply(self, executor: Executor | None = None, need_restore: bool = True) -> Iterator[None]:
        """Inside the block, each parameter holds its average."""
        self._for_each(self._take_average, executor)
        self._has_backups = True
        try:
            yield
        finally:
            if need_restore:
                self.restore(executor)

    def restore(self, executor: Executor | None = None) -> None:
        if not self._has_backups:
            raise RunError("there is nothing to restore: apply has not run")
        self._for_each(lambda param: layers.assign(_here(self._get_accumulator("restore", param)), param), executor)

    def _take_average(self, param: Variable) -> None:
        backup, *sums, recent, older = (
            _here(self._get_accumulator(kind, param)) for kind in ("restore", *_SUMS, *_COUNTS[:2])
        )
        layers.assign(param, backup)
        layers.assign(layers.sums(sums) / layers.cast(recent + older, param.dtype), param)

    def _for_each(self, change: Callable[[Variable], object], executor: Executor | None) -> None:
        if executor is None and not in_dygraph_mode():
            raise ArgumentError("in static mode ModelAverage needs an executor")
        program = Program()
        with Untraced() if in_dygraph_mode() else program_guard(program):
            for param in self._averaged.values():
                change(_here(param))
        if executor is not None and not in_dygraph_mode():
            executor.run(program)
