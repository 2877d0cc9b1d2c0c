"""Comparisons, Boolean layers and counters, with the arrays, branches and loops that Paddle kept beside them."""

# ruff: noqa: F405

from oarlock.frontend.layers.arithmetic import increment
from oarlock.frontend.layers.arrays import *
from oarlock.frontend.layers.arrays import (  # noqa: F401
    array_to_lod_tensor,
    lod_rank_table,
    lod_tensor_to_array,
    max_sequence_len,
    shrink_memory,
)
from oarlock.frontend.layers.branches import *
from oarlock.frontend.layers.branches import ConditionalBlock, merge_lod_tensor, select_input, split_lod_tensor  # noqa: F401
from oarlock.frontend.layers.effects import Assert, Print
from oarlock.frontend.layers.logic import *
from oarlock.frontend.layers.loops import *
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.frontend.parameters.initializers import Constant
from oarlock.ir.variable import Variable

# Written out, because mypy cannot follow a sum of other modules' lists.
__all__ = [
    "Assert", "DynamicRNN", "IfElse", "Print", "StaticRNN", "Switch", "While", "array_length", "array_read",
    "array_write", "autoincreased_step_counter", "case", "cond", "create_array", "equal", "greater_equal",
    "greater_than", "increment", "is_empty", "less_equal", "less_than", "logical_and", "logical_not", "logical_or",
    "logical_xor", "not_equal", "reorder_lod_tensor_by_rank", "switch_case", "while_loop",
]  # fmt: skip


def autoincreased_step_counter(counter_name: str | None = None, begin: int = 1, step: int = 1) -> Variable:
    """A persistable int64 that starts at `begin - 1` and grows by `step` as each run begins."""
    helper = LayerHelper("global_step_counter")
    counter, is_new = helper.create_or_get_global_variable(
        counter_name or "@STEP_COUNTER@",
        shape=[1],
        dtype="int64",
        persistable=True,
        stop_gradient=True,
        belong_to_optimizer=True,
    )
    if is_new:
        helper.set_variable_initializer(counter, Constant(begin - 1))
        helper.main_program.global_block()._prepend_op("increment", {"X": counter}, {"Out": counter}, {"step": step})
    return counter
