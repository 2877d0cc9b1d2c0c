"""Loops."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend.layers import arrays
from oarlock.frontend.layers.bodies import ControlFlowLayer, body_of, one_boolean, require_callable, step_scopes
from oarlock.frontend.layers.nests import assert_same_structure, flatten, map_structure
from oarlock.frontend.layers.tensors import assign, fill_constant, fill_constant_batch_size_like
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir import unique_name
from oarlock.ir.aliases import DTypeLike, Nested
from oarlock.ir.block import Block
from oarlock.ir.dispatch import call, current_builder
from oarlock.ir.nesting import building_in, new_body, read_outside
from oarlock.ir.variable import Variable

__all__ = ["DynamicRNN", "StaticRNN", "While", "while_loop"]

_T = TypeVar("_T", bound=Nested[Variable])


class While:
    """Repeats its block while `cond` is true. The block must update `cond`, and any other outer variable, in place."""

    def __init__(self, cond: Variable, is_test: bool = False, name: str | None = None) -> None:
        self.cond_var, self.is_test = one_boolean("While", cond), is_test

    def block(self) -> contextlib.AbstractContextManager[Block]:
        return body_of("while", {"Condition": self.cond_var}, {"is_test": self.is_test})


def while_loop(
    cond: Callable[..., Variable],
    body: Callable[..., object],
    loop_vars: Sequence[_T],
    is_test: bool = False,
    name: str | None = None,
) -> Sequence[_T]:
    """Replaces `loop_vars` with body(*loop_vars), in place, while cond(*loop_vars) holds.

    Differs: The variables change all at once, so a body may swap two. Paddle assigns them in turn.
    """
    require_callable("while_loop", cond=cond, body=body)
    if not isinstance(loop_vars, (list, tuple)):
        raise ArgumentTypeError(f"loop_vars must be a list or a tuple, but got {type(loop_vars).__name__}")
    if not loop_vars:
        raise ArgumentError("loop_vars must not be empty")
    condition = one_boolean("while_loop", cond(*loop_vars))

    def step() -> tuple[Sequence[_T], Variable]:
        returned: Any = body(*map_structure(lambda x: x, loop_vars))
        results = returned if isinstance(returned, (list, tuple)) else [returned]
        assert_same_structure(results, loop_vars, check_types=False)
        return results, cond(*results)

    if current_builder().is_eager:
        while condition.numpy().item():
            loop_vars, condition = step()
    else:
        with While(condition, is_test).block():
            assign_all(step(), [loop_vars, condition])
    return loop_vars


def assign_all(sources: object, targets: object) -> None:
    """Assigns each source to its target simultaneously, so that one's target may be another's source."""
    pairs = [(source, target) for source, target in zip(flatten(sources), flatten(targets)) if source is not target]
    overwritten = {id(target) for _, target in pairs}
    for source, target in [(assign(each) if id(each) in overwritten else each, target) for each, target in pairs]:
        assign(source, target)


def _require_variable(layer: str, x: object) -> Variable:
    if not isinstance(x, Variable):
        raise ArgumentTypeError(f"{layer} takes a Variable, but got {type(x).__name__}")
    return x


class StaticRNN(ControlFlowLayer):
    """Runs its step once for each slice of the inputs along their first axis, and stacks the outputs."""

    def __init__(self, name: str | None = None) -> None:
        self.helper = LayerHelper("static_rnn", name=name)
        self.seq_len: int | None = None
        self._inputs: dict[str, Variable] = {}
        self._initial_states: dict[str, Variable] = {}  # by the name of the memory
        self._next_states: dict[str, Variable] = {}
        self._step_outputs: list[Variable] = []

    @contextlib.contextmanager
    def step(self) -> Iterator[None]:
        with self._open() as outer, building_in(new_body(outer)) as body:
            yield
            if not (self._inputs and self._initial_states.keys() == self._next_states.keys()):
                raise ArgumentError("a StaticRNN needs a step_input, and update_memory for each memory")
            states = [self._step_result(self._next_states[name]).name for name in self._initial_states]
        self._outputs = [
            outer.create_var(name=each.name, shape=[self.seq_len, *each.shape], dtype=each.dtype)
            for each in self._step_outputs
        ]
        inputs = {
            "inputs": [*self._inputs],
            "initial_states": [*self._initial_states.values()],
            "parameters": read_outside(body),
        }
        attrs = {
            "sub_block": body,
            "has_states": bool(states),
            "ex_states": list(self._initial_states),
            "states": states,
        }
        outer.append_op("recurrent", inputs, {"outputs": self._outputs, "step_scopes": step_scopes(outer)}, attrs)

    def _step_result(self, x: Variable) -> Variable:
        return self.helper.call("rnn_memory_helper", {"X": x}, {"dtype": x.dtype})

    def step_input(self, x: Variable) -> Variable:
        """Returns the current step's slice of x, which has the same name as x."""
        self._require_open("step_input")
        length, *shape = _require_variable("step_input", x).shape
        if self.seq_len not in (None, -1, length) and length != -1:
            raise ArgumentError(f"the step inputs have {self.seq_len} steps, but '{x.name}' is {x.spec}")
        self.seq_len = length if self.seq_len is None else self.seq_len
        self._inputs[x.name] = self.helper.create_variable(name=x.name, shape=shape or [1], dtype=x.dtype)
        return self._inputs[x.name]

    def memory(
        self,
        init: Variable | None = None,
        shape: Sequence[int] | None = None,
        batch_ref: Variable | None = None,
        init_value: float = 0.0,
        init_batch_dim_idx: int = 0,
        ref_batch_dim_idx: int = 1,
    ) -> Variable:
        """Declares a state that is carried from step to step, and returns its previous value.

        It starts as `init`, or else as a constant with the batch size of the step input `batch_ref`.
        `ref_batch_dim_idx` counts that input's time axis too.
        """
        with self._in_outer_block("memory"):
            if init is None:
                if shape is None or batch_ref is None:
                    raise ArgumentError("a memory needs init, or both shape and batch_ref")
                axes = ref_batch_dim_idx, init_batch_dim_idx
                init = fill_constant_batch_size_like(batch_ref, shape, batch_ref.dtype, init_value, *axes)
        name = unique_name.generate(f"{self.helper.name}@mem")
        self._initial_states[name] = _require_variable("memory", init)
        return self.helper.create_variable(name=name, shape=init.shape, dtype=init.dtype)

    def update_memory(self, mem: Variable, var: Variable) -> None:
        if _require_variable("update_memory", mem).name not in self._initial_states:
            raise ArgumentError(f"'{mem.name}' is not a memory of this StaticRNN")
        self._next_states[mem.name] = _require_variable("update_memory", var)

    def step_output(self, o: Variable) -> None:
        self._require_open("step_output")
        self._step_outputs.append(self._step_result(_require_variable("step_output", o)))

    def output(self, *outputs: Variable) -> None:
        for each in outputs:
            self.step_output(each)


class DynamicRNN(ControlFlowLayer):
    """Runs its block once for each time step of LoD sequences.

    A step's batch holds the sequences that have not yet ended, from longest to shortest.
    """

    def __init__(self, name: str | None = None) -> None:
        self.helper = LayerHelper("dynamic_rnn", name=name)
        self.lod_rank_table: Variable | None = None
        self._histories: dict[str, Variable] = {}  # by the name of the memory
        self._updates: list[tuple[Variable, Variable]] = []
        self._step_outputs: list[Variable] = []

    @contextlib.contextmanager
    def block(self) -> Iterator[None]:
        if hasattr(self, "step_idx"):
            raise ArgumentError("a DynamicRNN has only one block")
        self.step_idx, self._zero = fill_constant([1], "int64", 0), fill_constant([1], "int64", 0)
        self.cond = self.helper.create_variable_for_type_inference("bool", stop_gradient=True)
        with self._open(), While(self.cond).block():
            yield
            table = self._table("its block ends")
            call("increment", {"X": self.step_idx}, out={"Out": self.step_idx})
            for value, history in self._updates:
                arrays.array_write(value, self.step_idx, history)
            self._update_condition()
        self._outputs = [arrays.array_to_lod_tensor(each, table) for each in self._step_outputs]

    def _update_condition(self) -> None:
        call("less_than", {"X": self.step_idx, "Y": self.max_seq_len}, {"force_cpu": True}, out={"Out": self.cond})

    def _table(self, purpose: str) -> Variable:
        if self.lod_rank_table is None:
            raise ArgumentError(f"a DynamicRNN needs a step_input before {purpose}")
        return self.lod_rank_table

    def step_input(self, x: Variable, level: int = 0) -> Variable:
        with self._in_outer_block("step_input"):
            if is_first := self.lod_rank_table is None:
                self.lod_rank_table = arrays.lod_rank_table(x, level)
                self.max_seq_len = arrays.max_sequence_len(self.lod_rank_table)
                self._update_condition()
            steps = arrays.lod_tensor_to_array(x, self._table("step_input"))
            if is_first:
                self._first_steps = steps
        return arrays.array_read(steps, self.step_idx)

    def static_input(self, x: Variable) -> Variable:
        """Returns the rows or whole sequences of x that belong to the current step's batch."""
        with self._in_outer_block("static_input"):
            ordered = arrays.reorder_lod_tensor_by_rank(x, self._table("static_input"))
        return arrays.shrink_memory(ordered, self.step_idx, self._table("static_input"))

    def memory(
        self,
        init: Variable | None = None,
        shape: Sequence[int] | None = None,
        value: float = 0.0,
        need_reorder: bool = False,
        dtype: DTypeLike = "float32",
    ) -> Variable:
        """Declares a state that is carried from step to step, and returns its previous value.

        It starts as `init` or else as a constant. Without `need_reorder`, the rows of `init` must already be ordered
        from the longest sequence to the shortest.
        """
        with self._in_outer_block("memory"):
            table = self._table("memory")
            if init is None:
                if shape is None:
                    raise ArgumentError("a memory needs init or shape")
                first = arrays.array_read(self._first_steps, self._zero)
                init = fill_constant_batch_size_like(first, [-1, *shape], dtype, value)
            elif need_reorder:
                init = arrays.reorder_lod_tensor_by_rank(init, table)
            history = arrays.array_write(init, self._zero)
        memory = arrays.shrink_memory(arrays.array_read(history, self.step_idx), self.step_idx, table)
        self._histories[memory.name] = history
        return memory

    def update_memory(self, ex_mem: Variable, new_mem: Variable) -> None:
        self._require_open("update_memory")
        if _require_variable("update_memory", ex_mem).name not in self._histories:
            raise ArgumentError(f"'{ex_mem.name}' is not a memory of this DynamicRNN")
        self._updates.append((_require_variable("update_memory", new_mem), self._histories[ex_mem.name]))

    def output(self, *outputs: Variable) -> None:
        for each in outputs:
            with self._in_outer_block("output"):
                self._step_outputs.append(arrays.create_array(_require_variable("output", each).dtype))
            arrays.array_write(each, self.step_idx, self._step_outputs[-1])
