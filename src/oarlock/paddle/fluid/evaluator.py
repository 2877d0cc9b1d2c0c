"""The older metrics, whose sums the program keeps in the scope. Call `reset` before the first run."""

from collections.abc import Sequence

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.frontend.execution.executor import Executor
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir import unique_name
from oarlock.ir.aliases import DTypeLike, Number
from oarlock.ir.defaults import program_guard
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid import layers, metrics
from oarlock.paddle.fluid.average import checked_quantity
from oarlock.paddle.fluid.metrics import DetectionMAP

__all__ = ["ChunkEvaluator", "DetectionMAP", "EditDistance"]


class Evaluator:
    """The base class of evaluators. `metrics` are the variables to fetch for one batch, and `states` the sums."""

    def __init__(self, name: str, **kwargs: object) -> None:
        self.states: list[Variable] = []
        self.metrics: list[Variable] = []
        self.helper = LayerHelper(name, **kwargs)
        if self.helper.main_program.current_block().idx:
            raise ArgumentError(f"{type(self).__name__} cannot be made inside a control-flow block")

    def reset(self, executor: Executor, reset_program: Program | None = None) -> None:
        program = Program() if reset_program is None else reset_program
        with program_guard(program):
            for state in self._states_in(program):
                layers.fill_constant(state.shape, state.dtype, 0, out=state)
        executor.run(program)

    def eval(self, executor: Executor, eval_program: Program | None = None) -> tuple[np.ndarray, ...]:
        raise NotImplementedError(f"{type(self).__name__} must define eval")

    def _create_state(self, suffix: str, dtype: DTypeLike, shape: Sequence[int]) -> Variable:
        name = f"{unique_name.generate(self.helper.name)}_{suffix}"
        self.states.append(self.helper.create_variable(name=name, persistable=True, dtype=dtype, shape=shape))
        return self.states[-1]

    def _states_in(self, program: Program) -> list[Variable]:
        declare = program.current_block().create_var
        return [declare(name=each.name, shape=each.shape, dtype=each.dtype, persistable=True) for each in self.states]

    def _accumulate(self, *amounts: Variable) -> None:
        for state, amount in zip(self.states, amounts, strict=True):
            layers.sums([state, amount], out=state)

    def _totals(self, executor: Executor, program: Program | None) -> list[np.ndarray]:
        program = Program() if program is None else program
        return executor.run(program, fetch_list=self._states_in(program))


class ChunkEvaluator(Evaluator):
    """Precision, recall and F1. The arguments are those of `layers.chunk_eval`."""

    def __init__(
        self,
        input: Variable,
        label: Variable,
        chunk_scheme: str,
        num_chunk_types: int,
        excluded_chunk_types: Sequence[int] | None = None,
    ) -> None:
        super().__init__("chunk_eval")
        self.num_infer_chunks = self._create_state("num_infer_chunks", "int64", [1])
        self.num_label_chunks = self._create_state("num_label_chunks", "int64", [1])
        self.num_correct_chunks = self._create_state("num_correct_chunks", "int64", [1])
        results = layers.chunk_eval(input, label, chunk_scheme, num_chunk_types, excluded_chunk_types)
        self.metrics += results[:3]
        self._accumulate(*results[3:])

    def eval(self, executor: Executor, eval_program: Program | None = None) -> tuple[np.ndarray, ...]:
        counts = metrics.ChunkEvaluator()
        counts.update(*self._totals(executor, eval_program))
        return tuple(map(_as_fetched, counts.eval()))


class EditDistance(Evaluator):
    """The mean normalized distance, and the share of sequences with any error."""

    def __init__(
        self, input: Variable, label: Variable, ignored_tokens: Sequence[int] | None = None, **kwargs: object
    ) -> None:
        super().__init__("edit_distance", **kwargs)
        self.total_distance = self._create_state("total_distance", "float32", [1])
        self.seq_num = self._create_state("seq_num", "int64", [1])
        self.instance_error = self._create_state("instance_error", "int64", [1])
        distances, count = layers.edit_distance(input, label, ignored_tokens=ignored_tokens)
        exact = layers.cast(layers.equal(distances, layers.fill_constant([1], "float32", 0)), "int64")
        wrong, total = layers.elementwise_sub(count, layers.reduce_sum(exact)), layers.reduce_sum(distances)
        self.metrics += [total, wrong]
        self._accumulate(total, count, wrong)

    def eval(self, executor: Executor, eval_program: Program | None = None) -> tuple[np.ndarray, np.ndarray]:
        total, count, wrong = self._totals(executor, eval_program)
        with np.errstate(invalid="ignore"):
            return _as_fetched(total / count), _as_fetched(wrong / count)


def _as_fetched(number: Number | np.ndarray) -> np.ndarray:
    return checked_quantity("the result", np.array(number, "float32").reshape(1))
